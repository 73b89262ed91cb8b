package policy_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
)

func TestAMisleadingPolicyThatTheFirstReleaseStoredStillDecides(t *testing.T) {
	files := map[string]string{"p.yaml": `
resources: {doc: path}
actions: {read: {}}
tools:
  get:
    action: read
    resources: ["doc:/srv/$HOME/{name}"]
    params: {required: [name], properties: {name: {type: string, maximum: 3, maxLength: 5}}}`}
	if _, err := policy.Load(files); err == nil || strings.Count(err.Error(), "p.yaml") != 2 {
		t.Fatalf("as a new policy it gave %v", err)
	}
	stored, err := policy.LoadStored(files)
	if err != nil {
		t.Fatal(err)
	}
	for name, fits := range map[string]bool{"short": true, "too long": false} {
		if _, err := stored.Tool("get").Reach(jsonvalue.Object{"name": name}); (err == nil) != fits {
			t.Errorf("%q gave %v", name, err)
		}
	}
}
