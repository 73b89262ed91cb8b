package decisionid

import (
	"testing"

	"github.com/writ/writ/proto/writv1"
)

func FuzzOnlyTheIDThatWasMadeIsAuthentic(f *testing.F) {
	key, caller := Key("key"), writv1.Caller{Scope: "a/b", Role: writv1.RoleTool, Name: "host"}
	spent := writv1.NewCapID()
	made := key.Allowed(caller, spent)
	if got, authentic := key.Open(caller, made); got != spent || !authentic {
		f.Fatalf("a fresh id opens as %s, %t", got, authentic)
	}
	for _, other := range []writv1.Caller{{Scope: "a/c", Role: caller.Role, Name: caller.Name}, {Scope: caller.Scope, Role: caller.Role, Name: "host2"}} {
		if _, authentic := key.Open(other, made); authentic {
			f.Fatalf("the id is authentic for %v", other)
		}
	}
	f.Add(string(Refused()))
	f.Add(string(Key("other").Allowed(caller, spent)))
	for i := range made {
		f.Add(string(made[:i]) + "z" + string(made[i+1:]))
	}
	f.Fuzz(func(t *testing.T, id string) {
		if _, authentic := key.Open(caller, writv1.DecisionID(id)); authentic && id != string(made) {
			t.Fatalf("%s is authentic", id)
		}
	})
}
