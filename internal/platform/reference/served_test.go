package reference_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	supportdesk "github.com/writ/writ/examples/support-desk"
	"github.com/writ/writ/internal/platform/reference"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

// checker gives a function that checks JSON against the schema at a place in the OpenAPI description.
func checker(t *testing.T) func(pointer, text string) error {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(reference.OpenAPI()))
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err != nil || compiler.AddResource("openapi.json", document) != nil {
		t.Fatal("the description cannot be read: ", err)
	}
	return func(pointer, text string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return err
		}
		return compiler.MustCompile("openapi.json#" + pointer + "/content/application~1json/schema").Validate(value)
	}
}

func pathOf(op *api.Spec) string { return "/paths/~1v1~1" + string(op.Name) + "/post" }

func TestEveryExampleSuitsItsSchemaAndTheServer(t *testing.T) {
	check := checker(t)
	for _, op := range api.All() {
		if err := check(pathOf(op)+"/requestBody", op.Example); err != nil {
			t.Errorf("%s: %v", op.Name, err)
		}
		if err := api.JSON.DecodeRequest([]byte(op.Example), op.NewRequest()); err != nil {
			t.Errorf("%s: %v", op.Name, err)
		}
		if check(pathOf(op)+"/requestBody", `{"usses":1}`) == nil {
			t.Errorf("%s: the schema takes an unknown field", op.Name)
		}
	}
}

func fetch(t *testing.T, w *writtest.Writ, method, path, body string) (status int, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, w.HTTPURL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+w.AdminToken().Reveal())
	request.Header.Set(api.HeaderScope, string(w.Scope))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(answer)
}

func TestAServerGivesItsDescriptionsAndKeepsToThem(t *testing.T) {
	w, check := writtest.Start(t, supportdesk.Policy()), checker(t)
	for path, want := range map[string][]byte{"/openapi.json": reference.OpenAPI(), "/asyncapi.json": reference.AsyncAPI()} {
		if _, got := fetch(t, w, http.MethodGet, path, ""); got != string(want) {
			t.Errorf("%s is %.200s", path, got)
		}
	}
	succeeded := 0
	for _, op := range api.All() {
		thread := w.Open(client.Task{User: client.Object{"id": "u12"}, Budgets: writv1.Budgets{"usd": "99.50"}})
		ticket := w.IssueIn(thread, client.Terms{Agent: writv1.AnyAgent, Purposes: []writv1.Purpose{"refund"}, Grants: client.Grants{
			client.Allow("orders.read", "order:9821"), client.Allow("refund.prepare", "order:9821"),
		}})
		asked := w.Verify("refunds", ticket, client.Call{Tool: "refund_order", Params: client.Object{"order_id": "9821", "amount": 5}})
		example := strings.NewReplacer("THREAD_ID", string(thread.ID), "CAP_ID", string(ticket.ID), "CAP_TOKEN", ticket.Token().Reveal(),
			"APPROVAL_ID", string(asked.ApprovalID), `"timeout":"1m"`, `"timeout":"1ms"`,
			"https://acme.okta.com", w.HTTPURL, // Creating a provider asks it for its keys.
		).Replace(op.Example)
		status, answer := fetch(t, w, http.MethodPost, "/v1/"+string(op.Name), example)
		place := "/components/responses/failure"
		if status == http.StatusOK {
			place, succeeded = pathOf(op)+"/responses/200", succeeded+1
		}
		if err := check(place, answer); err != nil {
			t.Errorf("%s answered %.300s: %v", op.Name, answer, err)
		}
		if strings.HasPrefix(string(op.Name), "policy.") {
			w.Push(supportdesk.Policy())
		}
	}
	if succeeded < len(api.All())/2 {
		t.Errorf("only %d examples succeeded, so few replies were checked", succeeded)
	}
}
