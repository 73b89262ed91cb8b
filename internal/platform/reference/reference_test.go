package reference

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testing/scripttest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func TestTheFilesInDocsAreCurrent(t *testing.T) {
	for name, want := range Files() {
		if got, _ := os.ReadFile(filepath.Join("../../../docs", name)); !bytes.Equal(got, want) {
			t.Errorf("docs/%s is out of date: run `go generate ./internal/platform/reference` from the root", name)
		}
	}
}

func TestTheTypesOfThePackagesAreCurrent(t *testing.T) {
	for name, want := range SDKFiles() {
		if got, _ := os.ReadFile(filepath.Join("../../../sdk", name)); !bytes.Equal(got, want) {
			t.Errorf("sdk/%s is out of date: run `go generate ./internal/platform/reference` from the root", name)
		}
	}
}

func TestEveryFieldAndReasonIsExplained(t *testing.T) {
	requests, replies := requestsAndReplies()
	for _, message := range reachable(append(requests, replies...)...) {
		for _, field := range api.Fields(message) {
			if field.Doc == "" {
				t.Errorf("%s.%s has no comment in its .proto file", message.Name(), field.Name)
			}
		}
	}
	for _, reason := range writv1.Reason("").Values() {
		if reasons[writv1.Reason(reason)] == "" {
			t.Errorf("the reason %s has no meaning in meanings.go", reason)
		}
	}
}

func TestPublishedValidatorsAcceptTheDescriptions(t *testing.T) {
	node, dir := scripttest.Node(t, "testdata/validate"), t.TempDir()
	validate := func(spoil *strings.Replacer) string {
		for name, text := range Files() {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(spoil.Replace(string(text))), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return node.Run(nil, "validate.js", filepath.Join(dir, "openapi.json"), filepath.Join(dir, "asyncapi.json"))
	}
	if got := validate(strings.NewReplacer()); got != `{"openapi":[],"asyncapi":[]}`+"\n" {
		t.Errorf("the validators found %s", got)
	}
	if got := validate(strings.NewReplacer(`"summary": "`, `"synopsis": "`)); strings.Contains(got, `api":[]`) {
		t.Errorf("a validator took a misspelt key: %.500s", got)
	}
}
