package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/policy"
)

const catalog = `purposes: {travel_book: {description: 予約する}, travel_change: {}}
resources: {trip: id}
actions:
  trips.book: {}
  trips.cancel:
  trips.unused: {}
agents:
  booker: {may_call: [trips.book, trips.cancel]}
  idle: {}
tools:
  book:
    action: trips.book
    resources: ["trip:{trip}"]
    params:
      required: [trip, nights, guests]
      properties:
        trip: {type: string}
        nights: {type: integer}
        note: {type: string}
        guests: {type: array, items: {required: [name], properties: {name: {type: string}}}}
`

func load(extra string) (*policy.Bundle, error) {
	return policy.Load(map[string]string{"catalog.yaml": catalog, "x.yaml": extra})
}

func mustLoad(t *testing.T, extra string) *policy.Bundle {
	t.Helper()
	bundle, err := load(extra)
	if err != nil {
		t.Fatal(err)
	}
	return bundle
}

// rule and tool put what follows on line 2.
func rule(rest string) string {
	return "rules:\n  - {id: r, effect: allow, actions: [trips.book], " + rest + "}"
}
func tool(rest string) string { return "tools:\n  t: {action: trips.cancel, " + rest + "}" }

var faults = map[string]string{
	"rules:\n\t- y":                                           "a tab in the indentation",
	"include:\n  - ../base":                                   "no file under ../base/",
	"include:\n  - /base":                                     "relative to this file",
	"rules:\n  - when: ! user.ok":                             "put quotes",
	"rules:\n  - when: !!user.ok":                             "put quotes",
	"rules:\n  - when: !(user.ok)":                            "put quotes",
	"rules: []\nrulez: []":                                    `did you mean "rules"?`,
	"rules: []\nrules: []":                                    "repeated",
	"rules: []\n---\nrules: []":                               "one YAML document",
	"rules:\n  - [":                                           "not valid YAML",
	"rules:\n\t- x":                                           "not valid YAML",
	"rules:\n  - \"\xff\"":                                    "not valid YAML",
	"rules:\n  - *nowhere":                                    "not valid YAML",
	"rules:\n  - &a [*a]":                                     "inside the value",
	"rules:\n  -":                                             "expected a mapping",
	"rules:\n  - when: !has(params.note)":                     "put quotes",
	"rules:\n  - {id: r, effect: allow}":                      `"actions" is missing`,
	"rules:\n  - {id: r, effect: alow, actions: []}":          `did you mean "allow"?`,
	"rules:\n  - {id: r, effect: deny, actions: [trips.bok]}": `did you mean "trips.book"?`,
	"rules:\n  - {id: r, effect: deny, actions: [trips.book], constrain: {nights: {max: 1}}}": "only an allow rule",
	"rules:\n  [&r {id: r, effect: deny, actions: [trips.book]}, *r]":                         "defined twice",
	"actions:\n  trips.book: {}":                     "also at catalog.yaml:4",
	"actions:\n  a: {risk: hihg}":                    `did you mean "high"?`,
	"actions:\n  a: {requires: trips.book}":          "only with risk: high",
	"actions:\n  a: {risk: high, offline: true}":     "cannot be offline",
	"actions:\n  a: {approval: {wait: 5}}":           "not a positive duration",
	"actions:\n  a: {approvers: []}":                 "may not be empty",
	"actions:\n  a: {related: [b]}":                  "unknown action",
	"actions:\n  '*': {}":                            "cannot name",
	"agents:\n  a.b: {}":                             "cannot name",
	"agents:\n  a: {may_call: ['*']}":                "unknown action",
	"resources:\n  a: paht":                          `did you mean "path"?`,
	"resources:\n  a: {kind: id, base: /x}":          "base",
	"variables:\n  {a: variables.b, b: variables.a}": "depends on itself",
	"variables: {a: '1'}\nrules: [{id: r, effect: deny, actions: [trips.book], when: variables.a}]": "true or false",
	"variables:\n  a: params.nigths > 1\n" + rule("when: variables.a"):                              `did you mean "nights"?`,
	tool("resources: [file:{path}]"):                                                                "needs quotes",
	tool("resources: [file:/é/{path}/**]"):                                                          "needs quotes",
	tool("resources: [{path}/x]"):                                                                   "needs quotes",
	tool("resources: [{resource: file:{path}}]"):                                                    "needs quotes",
	tool("spends: {eur: items[].price}"):                                                            "needs quotes",
	tool(`resources: ["a" "b"]`):                                                                    "did not find expected ','",
	rule("wen: ['false']"):                                                                          `did you mean "when"?`,
	rule("when: "):                                                                                  "found nothing",
	rule("when: []"):                                                                                "may not be empty",
	rule("purposes: []"):                                                                            "may not be empty",
	rule("agents: "):                                                                                "found nothing",
	rule("agents: [boker]"):                                                                         `did you mean "booker"?`,
	rule("purposes: [travel]"):                                                                      "unknown purpose",
	rule("purposes: ['trawel_*']"):                                                                  "no purpose begins",
	rule("when: ['1 +']"):                                                                           "Syntax error",
	rule("when: ['']"):                                                                              "Syntax error",
	rule("when: ['1 + 1']"):                                                                         "true or false",
	rule("when: [params.nights]"):                                                                   "true or false",
	rule("when: [actor]"):                                                                           "true or false",
	rule("when: [param.nights > 1]"):                                                                `did you mean "params"?`,
	rule("when: [variables.x]"):                                                                     "unknown variable",
	rule("when: [approver.id == '1']"):                                                              "only approvers can see",
	rule(`when: ['params["nigths"] > 1']`):                                                          `did you mean "nights"?`,
	rule(`when: ['"nigths" in params']`):                                                            `did you mean "nights"?`,
	rule(`when: ['has(params.noet)']`):                                                              `did you mean "note"?`,
	rule(`when: ['params.?noet.hasValue()']`):                                                       `did you mean "note"?`,
	rule(`when: ['params.guests.all(g, g.nmae != "")']`):                                            `did you mean "name"?`,
	rule(`when: ['params.trip.id == ""']`):                                                          "no argument",
	rule(`when: ['email(params.trip).host == ""']`):                                                 "address and domain",
	rule(`when: ['now.getHours("Asia/Shangai") > 1']`):                                              "unknown time zone",
	rule(`when: ['params.trip.matches("(")']`):                                                      "matches",
	rule(`when: ['params.nights > 1.00000000000000000001']`):                                        "more digits",
	rule(`when: ['params.nights > -1e16']`):                                                         "as an integer",
	rule("constrain: {nigths: {max: 1}}"):                                                           `did you mean "nights"?`,
	rule("constrain: {nights: {}}"):                                                                 "needs one of",
	rule("constrain: {nights: {max: '1'}}"):                                                         "expected a number",
	rule("constrain: {nights: {max: 010}}"):                                                         "expected a number",
	rule("constrain: {nights: {max: 1e999}}"):                                                       "exponent",
	rule("constrain: {nights: {min: 2, max: 1}}"):                                                   "above max",
	rule("constrain: {nights: {prefix: a}}"):                                                        "need text",
	rule("constrain: {note: {max: 1}}"):                                                             "need a number",
	rule("constrain: {note: {max_length: -1}}"):                                                     "whole number",
	rule("constrain: {note: {set: user.a, over: clamp}}"):                                           "over needs",
	rule("constrain: {note: {set: params.noet}}"):                                                   `did you mean "note"?`,
	tool("resources: ['trp:{a}']"):                                                                  `did you mean "trip"?`,
	tool("resources: ['trip:{a}']"):                                                                 "no argument",
	tool("resources: ['trip:{a']"):                                                                  "braces",
	tool("resources: ['trip:*']"):                                                                   "*",
	tool("resources: ['trip:{a}{b}']"):                                                              "separator",
	tool("resources: ['trip:{a}/{b?}']"):                                                            "only one",
	tool("spends: {eur: a}, params: {properties: {a: {type: string}}}"):                             "does not allow a number",
	tool("resources: ['trip:{a.b}'], params: {properties: {a: {writeOnly: true}}}"):                 "audit log",
	tool("resources: ['trip:{a}'], params: {properties: {a: {items: {writeOnly: true}}}}"): "audit log",
	tool("params: {properties: {a: {maximun: 1}}}"):                                        `did you mean "maximum"?`,
	tool("params: {properties: {a: {type: text}}}"):                                        "not a valid JSON Schema",
	tool("params: {type: string}"):                                                         "describe an object",
	tool("params: {$ref: 'file:///no/such/schema.json'}"):                                  "only to its own parts",
	tool("params: {$ref: 'https://schemas.invalid/a.json'}"):                               "only to its own parts",
	tool("params: {$ref: '#/$defs/none'}"):                                                 "not a valid JSON Schema",
}

func TestAFaultFailsTheLoadAndNamesItsLine(t *testing.T) {
	for text, want := range faults {
		_, err := load(text)
		problems, _ := errors.AsType[policy.Problems](err)
		found := false
		for _, p := range problems {
			found = found || strings.HasPrefix(p.String(), "x.yaml:2:") && strings.Contains(p.Message, want)
		}
		if !found {
			t.Errorf("%s\ngot %v\nwant x.yaml:2 and %s", text, err, want)
		}
	}
}

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	_, err := load(`rules:
  - id: a
    effect: allow
    actions: [trips.book]
    agents: [nobody]
    when:
      - params.nights > 1 && params.nope
      - |
        true &&
        usr.id == ""
    hnit: x`)
	problems, _ := errors.AsType[policy.Problems](err)
	var got []string
	for _, p := range problems {
		got = append(got, fmt.Sprint(p.Line, ":", p.Column))
	}
	if strings.Join(got, " ") != "5:14 7:30 10:1 11:5" {
		t.Errorf("got %v\n%v", got, err)
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		rule("when: [params.note == '']"):                               "has()",
		rule("when: [has(params.note), params.note == '']"):             "",
		rule(`when: ["params.?note.orValue('') == ''"]`):                "",
		rule(`when: ["params.guests.all(params, params.name > '')"]`):   "",
		rule("when: [params.nights > 1, user.anything]"):                "",
		rule("when: [1 > 2]"):                                           "always false",
		rule("agents: [idle]"):                                          "may_call",
		"rules: [{id: r, effect: deny, actions: [trips.unused]}]":       "no tool",
		rule("") + "\n  - {id: d, effect: deny, actions: [trips.book]}": "denies every call",
		tool("") + "\nrules: [{id: r, effect: allow, actions: [trips.book, trips.cancel], constrain: {nights: {max: 1}}}]": "refuses every call",
	} {
		if got := mustLoad(t, text).Warnings().Error(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

func TestNothingLoadsAsTheEmptyBundle(t *testing.T) {
	for _, files := range []map[string]string{nil, {"a.yaml": "", "b.yaml": "\ufeff# later\r\n", "c.yaml": "---\n", "d.yaml": "rules:\n"}} {
		bundle, err := policy.Load(files)
		if err != nil || len(bundle.Tools()) > 0 || bundle.Agent("any").MayCall("any") {
			t.Errorf("%v: %v", files, err)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const yaml = "rules:\n  - id: 予約\n    effect: allow\n    actions: [trips.book]\n    hint: \"😀 a/b\"\n    when: |\n      params.trip != 'é'\n"
	for name, text := range map[string]string{
		"clean": yaml, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(yaml, "\n", "\r\n"), "markers": "---\n" + yaml + "...\n",
		"merge key": "rules:\n  - <<: {id: other, effect: allow, actions: [trips.book], hint: 😀 a/b}\n    id: 予約",
		"JSON":      "\ufeff{\r\n\t\"rules\": [{\"id\":\"\\u4e88\\u7d04\",\"effect\":\"allow\",\r\n\t\t\"actions\":[\"trips.book\"],\"hint\":\"\\ud83d\\ude00 a\\/b\"}]\r\n}",
	} {
		bundle, err := load(text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if r := bundle.Rules()[0]; r.ID != "予約" || r.Hint != "😀 a/b" {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestOversizedBundlesAreRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		bomb: "aliases expand", strings.Repeat("#", policy.MaxBundleBytes): "32 MiB",
		strings.Repeat("[", 500) + strings.Repeat("]", 500): "levels deep",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheDigestCoversNamesAndTexts(t *testing.T) {
	digest := policy.Digest(map[string]string{"a": "bc"})
	if digest != policy.Digest(map[string]string{"a": "bc"}) || digest == policy.Digest(map[string]string{"ab": "c"}) {
		t.Error("the digest does not follow the files")
	}
}

func FuzzLoad(f *testing.F) {
	for text := range faults {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		bundle, err := load(text)
		if problems, _ := errors.AsType[policy.Problems](err); (bundle == nil) != (len(problems) > 0) {
			t.Fatalf("got %v and %v", bundle, err)
		} else if len(problems) > 0 && (problems[0].File == "" || problems[0].Line < 1) {
			t.Fatalf("no position: %v", err)
		}
	})
}

func TestAMisspeltListFailsTheLoadHoweverItIsRead(t *testing.T) {
	for _, condition := range []string{"params.guest[0] == 1", "params.guest[0][1] == 1", "params.guest.all(g, g == 1)"} {
		if _, err := load(rule("when: '" + condition + "'")); err == nil || strings.Count(err.Error(), `did you mean "guests"?`) != 1 {
			t.Errorf("%s: %v", condition, err)
		}
	}
	mustLoad(t, rule("when: 'params.guests[0] != null && params.all(k, k != tool)'"))
}
