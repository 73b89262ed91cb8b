package policy_test

import (
	"fmt"
	"testing"
)

func TestAPathBuiltFromPartsIsTheOneThatAToolWouldOpen(t *testing.T) {
	for _, c := range [][3]string{
		{"doc:{dir}/{name}", `{"dir":"/srv/a","name":"b/c"}`, "[doc:/srv/a/b/c]"},
		{"doc:{dir}/{name}", `{"dir":"/srv/a","name":"/etc/passwd"}`, "[]"},
		{"doc:/srv/{name}", `{"name":"/etc/passwd"}`, "[]"},
		{"doc:/srv/{name}", `{"name":"~/.ssh"}`, "[]"},
		{"doc:/{name}", `{"name":"/a"}`, "[doc:/a]"},
		{"doc:/srv{name}", `{"name":"/a"}`, "[doc:/srv/a]"},
		{"trip:{dir}/{name}", `{"dir":"a/b","name":"c"}`, "[]"},
	} {
		bundle := mustLoad(t, "resources: {doc: path}\n"+tool("params: {additionalProperties: true}, resources: ['"+c[0]+"']"))
		reach, err := bundle.Tool("t").Reach(parsed(t, c[1]))
		if got := fmt.Sprint(reach.Resources); got != c[2] || (err != nil) != (got == "[]") {
			t.Errorf("%s with %s: %s, %v", c[0], c[1], got, err)
		}
	}
}
