package claims

import (
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

func parse(t *testing.T, text string) Set {
	t.Helper()
	object, err := jsonvalue.ParseObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestAPersonIsReadFromEachProvidersShape(t *testing.T) {
	for _, c := range []struct{ name, claims, id, attributes, want string }{
		{"Keycloak", `{"sub":"a","realm_access":{"roles":["x"],"other":1}}`, "sub", "realm_access.roles", `{"id":"a","realm_access":{"roles":["x"]}}`},
		{"Entra", `{"sub":"pairwise","oid":"o","email":"any@x.example"}`, "oid", "email groups", `{"id":"o"}`},
		{"Entra's verified domain", `{"email":"a@x.example","xms_edov":true}`, "email", "", `{"id":"a@x.example"}`},
		{"Entra's overage", `{"oid":"o","_claim_names":{"groups":"src1"}}`, "oid", "groups", `left "groups" out`},
		{"Google", `{"email":"a@x.example","email_verified":true,"hd":"x.example"}`, "email", "hd", `{"hd":"x.example","id":"a@x.example"}`},
		{"a name with dots", `{"sub":7,"https://x.example/roles":["r"]}`, "sub", "https://x.example/roles", `{"https://x.example/roles":["r"],"id":"7"}`},
		{"an unverified address", `{"email":"a@x.example","email_verified":false}`, "email", "", "that it has verified"},
		{"an id that is no text", `{"sub":["a"]}`, "sub", "", `no claim "sub"`},
	} {
		var attributes []writv1.ClaimName
		for _, name := range strings.Fields(c.attributes) {
			attributes = append(attributes, writv1.ClaimName(name))
		}
		person, err := parse(t, c.claims).Person(writv1.ClaimName(c.id), attributes)
		if string(person) != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s, %v; want %s", c.name, person, err, c.want)
		}
	}
}

func TestUserInfoVerifiesOnlyItsOwnAddress(t *testing.T) {
	for _, c := range []struct{ token, info, want string }{
		{`{"email":"a"}`, `{"email":"a","email_verified":true}`, "a"},
		{`{}`, `{"email":"a","email_verified":true}`, "a"},
		{`{"email":"boss"}`, `{"email":"a","email_verified":true}`, ""},
		{`{"email_verified":true}`, `{"email":"boss"}`, ""},
		{`{"email":"a","email_verified":false}`, `{"email":"a","email_verified":true}`, ""},
	} {
		if got := parse(t, c.token).With(parse(t, c.info)).Text("email"); got != c.want {
			t.Errorf("%s with %s gives the address %q", c.token, c.info, got)
		}
	}
}

func TestAWorkloadFitsOnlyExactValues(t *testing.T) {
	pod := parse(t, `{"sub":"sa:web","run":7,"aud":["a","b"],"kubernetes.io":{"namespace":"shop","serviceaccount":{"name":"web"}}}`)
	for wanted, want := range map[string]bool{
		`{"sub":"sa:web"}`: true, `{"kubernetes.io.serviceaccount.name":"web","run":7}`: true, `{"kubernetes.io":{"namespace":"shop"}}`: true,
		`{}`: false, `{"sub":"sa:*"}`: false, `{"sub":"SA:web"}`: false, `{"sub":"sa:web","run":8}`: false, `{"run":"7"}`: false,
		`{"aud":"a"}`: false, `{"missing":null}`: false, `{"kubernetes.io":{}}`: false, `{"sub":{"a":"b"}}`: false,
	} {
		if got := pod.Fits(parse(t, wanted)); got != want {
			t.Errorf("%s fits: %v", wanted, got)
		}
	}
}
