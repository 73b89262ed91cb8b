package decide_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

const writeOnce = `
resources: {doc: path}
actions: {docs.write: {}}
agents: {nurse: {may_call: [docs.write]}}
tools:
  write: {action: docs.write, resources: ["doc:{to}"], marks: [wrote, "wrote:{resource}"], params: {properties: {to: {}}}}
rules:
  - {id: write, effect: allow, actions: [docs.write]}
  - {id: once, effect: deny, actions: [docs.write], when: ['resources.exists(r, "wrote:" + r in marks)']}`

func TestAMarkCanNameEachResource(t *testing.T) {
	w := newWorld(t, allowAll)
	var err error
	if w.bundle, err = policy.Load(map[string]string{"policy.yaml": writeOnce}); err != nil {
		t.Fatal(err)
	}
	w.thread.Marks = w.expect(writv1.ReasonOK, "write", `{"to":["/ward//a","/ward/b"]}`).Marks
	if want := []writv1.Mark{"wrote", "wrote:doc:/ward/a", "wrote:doc:/ward/b"}; !slices.Equal(w.thread.Marks, want) {
		t.Errorf("got %v", w.thread.Marks)
	}
	w.expect(writv1.ReasonOK, "write", `{"to":"/ward/c"}`)
	if v := w.expect(writv1.ReasonPolicyDenied, "write", `{"to":"/ward/./a"}`); v.Marks != nil {
		t.Errorf("a denial sets %v", v.Marks)
	}

	many := `"/ward/x"`
	for i := range 16 {
		many += fmt.Sprintf(`,"/ward/%d"`, i)
	}
	w.expect(writv1.ReasonInvalidParams, "write", `{"to":[`+many+`]}`)
	w.expect(writv1.ReasonInvalidParams, "write", `{"to":"/ward/`+strings.Repeat("x", 256)+`"}`)

	for i := len(w.thread.Marks); i < policy.FullThread; i++ {
		w.thread.Marks = append(w.thread.Marks, writv1.Mark(fmt.Sprint(i)))
	}
	w.expect(writv1.ReasonPolicyDenied, "write", `{"to":"/ward/c"}`)
}

func TestAMarkThatCannotBeFilledInFailsTheLoad(t *testing.T) {
	for _, c := range [][3]string{{"{resource}", "{to}", "no other braces"}, {`resources: ["doc:{to}"], `, "", "no resources"}} {
		_, err := policy.Load(map[string]string{"policy.yaml": strings.Replace(writeOnce, c[0], c[1], 1)})
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want an error about %s", err, c[2])
		}
	}
}
