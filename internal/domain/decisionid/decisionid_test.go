package decisionid

import (
	"strings"
	"testing"

	"github.com/writ/writ/proto/writv1"
)

func FuzzOnlyTheIDThatWasMadeIsAuthentic(f *testing.F) {
	key, caller := NewKey([]byte("key")), writv1.Caller{Scope: "a/b", Role: writv1.RoleTool, Name: "host"}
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
	f.Add(string(NewKey([]byte("other")).Allowed(caller, spent)))
	for i := range made {
		f.Add(string(made[:i]) + "z" + string(made[i+1:]))
	}
	f.Fuzz(func(t *testing.T, id string) {
		if _, authentic := key.Open(caller, writv1.DecisionID(id)); authentic && id != string(made) {
			t.Fatalf("%s is authentic", id)
		}
	})
}

func FuzzAnIDHasOneSpelling(f *testing.F) {
	id := string(writv1.NewCapID())
	for _, text := range []string{id, id + "\n", id[:len(id)-1] + "\n", strings.ToUpper(id), "thr_" + id[4:], id[4:]} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if raw := writv1.CapID(text).Raw(); (raw != writv1.RawID{} || text == id) && string(raw.CapID()) != text {
			t.Fatalf("%q is read as %s", text, raw.CapID())
		}
	})
}
