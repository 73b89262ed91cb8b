package apply

import (
	"io/fs"
	"strings"
	"testing"
)

func noFiles(string) (string, error) { return "", fs.ErrNotExist }

func TestAMistakeIsReportedAtItsLineWithoutItsSecret(t *testing.T) {
	const provider = "issuer: https://id.example, audience: writ"
	for text, cause := range map[string]string{
		"webhook: []": `did you mean "webhooks"`,
		"webhooks: [{name: a, kinds: [alert], format: slack, url: 'https://s3cret'}]":               "this is a secret",
		"webhooks: [{name: a, kinds: [alert], format: slack, url: {env: WRIT_NOT_SET}}]":            "is not set",
		"webhooks: [{name: a, kinds: [alert], format: slack, url: {file: gone}}]":                   "does not exist",
		"webhooks: [{name: a, kinds: [alert], url: {env: PATH}}]":                                   "needs secret",
		"webhooks: [{kinds: [alert], format: slack, url: {env: PATH}}]":                             "name must",
		"credentials: [{role: app, name: a}]":                                                       "token_file",
		"credentials: [{role: boss, name: a, token_file: a}]":                                       "role must be one of",
		"credentials: [{role: app, name: a, token_file: a, tasks: []}]":                             "may not be empty",
		"credentials: [{role: app, name: a, token_file: a, tasks: }]":                               "list",
		"credentials: [{role: app, name: a, provider: ci}]":                                         "go together",
		"credentials: [{role: app, name: a, token_file: a}, {role: app, name: b, token_file: ./a}]": "given twice",
		"providers: [{name: a, " + provider + "}, {name: b, " + provider + "}]":                     "only one provider",
	} {
		_, err := Parse("writ.yaml", text, noFiles)
		if err == nil || !strings.HasPrefix(err.Error(), "writ.yaml:1:") || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: want %q, got %v", text, cause, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("credentials: [{role: tool, name: a, tools: ['*'], ttl: 1d, provider: ci, claims: {sub: x}}]\nproviders: [{name: ci, issuer: i, audience: a}]")
	f.Add("webhooks: [{name: a, kinds: [alert], url: {file: x}, secret: {env: A}}]")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse("writ.yaml", text, noFiles)
		if err != nil {
			return
		}
		for _, c := range file.credentials {
			if (c.tokenFile == "") == (c.Provider == "") {
				t.Errorf("accepted %v", c)
			}
		}
	})
}
