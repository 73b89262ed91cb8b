package mcpproxy_test

import (
	"flag"
	"fmt"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var conformance = flag.Bool("conformance", false, "run the official MCP conformance suite, which needs Node 22")

// TestConformance puts the gateway in front of the Go SDK's conformance server, with a policy that allows all its
// tools and opens everything else. testdata/conformance lists the scenarios that it is known to miss.
func TestConformance(t *testing.T) {
	if !*conformance {
		t.Skip("give -conformance, with Node 22 or later on the PATH")
	}
	r := newRig(t)
	if out, err := exec.Command("go", "build", "-o", r.path("server"), "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	_ = free.Close()
	server := exec.CommandContext(t.Context(), r.path("server"), "-http", address)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	eventually(t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})

	catalog := "tools:\n"
	for name := range strings.FieldsSeq(connect(t, &mcp.StreamableClientTransport{Endpoint: "http://" + address}, revisions[0], nil).tools()) {
		catalog += fmt.Sprintf("  %s: {action: use, params: {additionalProperties: true}}\n", name)
	}
	r.write("policy/policy.yaml", catalog+`actions: {use: {}}
agents: {suite: {may_call: [use], mcp: [resources, prompts, completions, logging, instructions, elicitation, sampling, roots]}}
rules: [{id: all, effect: allow, actions: [use]}]`)
	r.write("task.yaml", "agent: suite\ngrants: [{actions: [use]}]")
	r.serve("url: 'http://" + address + "'")

	// The suite cannot send a credential, so a relay adds the agent's and its ticket.
	target := must(url.Parse(r.url))
	relay := httptest.NewServer(&httputil.ReverseProxy{Transport: r, FlushInterval: -1, Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL = target }})
	defer relay.Close()
	for _, revision := range revisions[:2] {
		t.Run(revision, func(t *testing.T) {
			out := nodeProject(t).Run(nil, "node_modules/@modelcontextprotocol/conformance/dist/index.js", "server", "--url", relay.URL,
				"--requirements", revision, "--expected-failures", "../conformance/"+revision+".yaml")
			t.Log(out[max(0, strings.Index(out, "=== SUMMARY")):])
		})
	}
}
