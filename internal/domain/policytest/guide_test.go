package policytest_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/policytest"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/internal/platform/policydir"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// guide is the bundle that the YAML blocks of docs/policy.md make.
func guide() map[string]string {
	page := strings.ReplaceAll(string(must(os.ReadFile("../../../docs/policy.md"))), "\r\n", "\n")
	files := map[string]string{"../base/base.yaml": "tests: [not run from here]"}
	for i, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1) {
		files[fmt.Sprintf("block%02d.yaml", i)] = block[1]
	}
	return files
}

func TestTheGuideAndTheExamplesPassTheirTestsAndFitTheEditorSchema(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("editor", must(jsonschema.UnmarshalJSON(strings.NewReader(policy.EditorSchema)))); err != nil {
		t.Fatal(err)
	}
	schema := must(compiler.Compile("editor"))
	for name, files := range map[string]map[string]string{
		"guide":    guide(),
		"calendar": must(policydir.Read("../../../examples/calendar/policy")),
		"starter":  must(policydir.Read("../../../internal/cli/starter")),
	} {
		bundle := must(policy.Load(files))
		report := policytest.Run(bundle, must(policytest.Parse(files)))
		if len(report.Results) == 0 || report.Failed+len(report.Uncovered)+len(bundle.Warnings()) > 0 {
			t.Errorf("%s: %+v\n%v", name, report, bundle.Warnings())
		}
		for file, text := range files {
			if err := schema.Validate(new(yamldoc.Report).Parse(file, text).JSON()); err != nil && policytest.Own(file) {
				t.Errorf("%s, %s: %v", name, file, err)
			}
		}
	}
}

// The loader lists the keys that it takes when it meets one that is near none of them.
func TestTheEditorSchemaHasExactlyTheKeysThatLoad(t *testing.T) {
	root := must(jsonvalue.ParseObject([]byte(policy.EditorSchema)))
	definitions := root["definitions"].(jsonvalue.Object)
	definitions["root"] = root
	for name, place := range map[string]string{
		"root": "%s", "purpose": "purposes: {a: %s}", "resource_options": "resources: {a: %s}", "action": "actions: {a: %s}",
		"approval": "actions: {a: {approval: %s}}", "agent": "agents: {a: %s}", "tool": "tools: {a: %s}",
		"template": "tools: {a: {resources: [%s]}}", "rule": "rules: [%s]", "constraint": "rules: [{constrain: {a: %s}}]",
		"test_defaults": "test_defaults: %s", "test": "tests: [%s]", "ticket": "tests: [{ticket: %s}]",
		"grant": "tests: [{ticket: {grants: [%s]}}]", "call": "tests: [{calls: [%s]}]",
		"task": "tasks: {a: %s}", "task_grant": "tasks: {a: {grants: [%s]}}", "thread": "tests: [{threads: {a: %s}}]",
		"suspension": "tests: [{calls: [{suspend: %s}]}]",
	} {
		files := map[string]string{"a.yaml": fmt.Sprintf(place, "{qqqqqqqq: 1}")}
		_, loadErr := policy.Load(files)
		_, testErr := policytest.Parse(files)
		listed := regexp.MustCompile(`"qqqqqqqq"; expected one of (.*)`).FindStringSubmatch(fmt.Sprintf("%v\n%v", loadErr, testErr))
		if listed == nil {
			t.Fatalf("%s takes any key", name)
		}
		loaded := slices.Sorted(strings.SplitSeq(listed[1], ", "))
		offered := slices.Sorted(maps.Keys(definitions[name].(jsonvalue.Object)["properties"].(jsonvalue.Object)))
		if !slices.Equal(loaded, offered) {
			t.Errorf("%s: the loader takes %v, and editor.schema.json has %v", name, loaded, offered)
		}
	}
}
