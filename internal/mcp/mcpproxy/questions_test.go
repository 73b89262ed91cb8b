package mcpproxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// scripted is the gateway in front of a server that answers calls and prompts with the member that answer writes.
func scripted(t *testing.T, agent string, answer func(params string) string) *rig {
	shop := newServer()
	rest := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop }, &mcp.StreamableHTTPOptions{Stateless: true})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if method := r.Header.Get("Mcp-Method"); method != "tools/call" && method != "prompts/get" {
			rest.ServeHTTP(w, r)
			return
		}
		var request map[string]jsontext.Value
		if err := json.Unmarshal(must(io.ReadAll(r.Body)), &request); err != nil {
			t.Error(err)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request["id"], answer(string(request["params"])))
	}))
	t.Cleanup(server.Close)
	return shopGateway(t, setup{agent: agent}, fmt.Sprintf("url: %q", server.URL))
}

func TestAServersQuestionPassesOnlyIfOpenedHoweverItIsPut(t *testing.T) {
	t.Parallel()
	const (
		page      = `{"mode":"url","url":"https://shop.example/QUESTION","message":"Sign in","elicitationId":"1"}`
		questions = `"inputRequests":{"q":{"method":"elicitation/create","params":` + page + `}}`
	)
	for agent, open := range map[string]bool{"assistant": false, "reader": true} {
		var reply atomic.Value
		r := scripted(t, agent, func(string) string { return reply.Load().(string) })
		for _, put := range []string{
			`"result":{"resultType":"input_required",` + questions + `}`,
			`"result":{"resultType":"input\u005frequired",` + questions + `}`,
			`"result":{` + questions + `}`,
			`"error":{"code":-32042,"message":"URL elicitation required","data":{"elicitations":[` + page + `]}}`,
		} {
			reply.Store(put)
			got := whole(r.open(stateless("tools/call", "echo", `"arguments":{}`)))
			if strings.Contains(got, "QUESTION") != open || strings.Contains(got, "the policy does not open") == open {
				t.Errorf("%s reached %s as %s", put, agent, got)
			}
		}
	}
}

func TestAClientsAnswerPassesOnlyIfItsQuestionIsOpened(t *testing.T) {
	t.Parallel()
	r := scripted(t, "reader", func(params string) string { return `"result":{"seen":` + params + `}` })
	const answers = `"requestState":"STATE","inputResponses":{"a":{"action":"accept"},"b":{"roots":[{"uri":"file:///"}]},"writ/approval":{"action":"accept"}}`
	for _, open := range []bool{true, false} {
		for method, name := range map[string]string{"tools/call": "echo", "prompts/get": "greeting"} {
			got := whole(r.open(stateless(method, name, answers)))
			if !strings.Contains(got, `"seen"`) || strings.Contains(got, "roots") || strings.Contains(got, "writ/approval") ||
				strings.Contains(got, "accept") != open || strings.Contains(got, "STATE") != open {
				t.Errorf("where elicitation is open (%v), %s gave %s", open, method, got)
			}
		}
		if open {
			r.edit("policy/policy.yaml", ", elicitation]", "]")
			r.writ("policy", "push", r.path("policy"))
		}
	}
}

func TestAServersQuestionNeedsALiveTicket(t *testing.T) {
	t.Parallel()
	r, asked := desktop(t, setup{agent: "reader"}), atomic.Int64{}
	admin := r.admin()
	s := r.connect(revisions[1], &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		asked.Add(1)
		_, err := client.Do(t.Context(), admin, api.UserLogout, &writv1.UserLogoutRequest{UserID: "kim"})
		return &mcp.ElicitResult{Action: "decline"}, err
	}})
	if s.call("act", `{"do":"pester"}`); asked.Load() != 1 {
		t.Errorf("the user was asked %d times, and logged out at the first", asked.Load())
	}
}
