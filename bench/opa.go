package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const opaModule = "github.com/open-policy-agent/opa@v1.22.4"

// startOPA serves the work with writ's own ticket ids and tokens as data.
func (b *session) startOPA(from *server, decisionLog bool) (target, process, error) {
	fail := func(err error) (target, process, error) { return target{}, process{}, fmt.Errorf("OPA: %w", err) }
	dir, err := os.MkdirTemp(b.dir, "opa-")
	if err != nil {
		return fail(err)
	}
	if err := b.goTool([]string{"GOBIN=" + b.dir}, "install", opaModule); err != nil {
		return fail(err)
	}
	w, data := from.work, []byte(`{"tickets":{`)
	for i, t := range from.tickets {
		data = fmt.Appendf(data, `%q:{"token":%q,"agent":%q,"tool":%q,"order":%q,"expires_ns":%d,"user":%s},`,
			t.CapID, t.CapToken.Reveal(), agent, toolName(w.toolOf(i)), orderID(i), t.ExpiresAt.Std().UnixNano(), w.user(i))
	}
	for name, text := range map[string][]byte{"data.json": append(bytes.TrimSuffix(data, []byte(",")), "}}"...), "authz.rego": []byte(w.rego())} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			return fail(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fail(err)
	}
	url := "http://" + listener.Addr().String()
	_ = listener.Close()
	name, args := "OPA, no log", []string{"run", "--server", "--addr", url, "--log-level", "error", "--skip-version-check", "--optimize-store-for-read-speed"}
	if decisionLog {
		name, args = "OPA, decision log", append(args, "--set", "decision_logs.console=true")
	}
	p, err := b.spawn(dir+".log", filepath.Join(b.dir, "opa"), append(args, dir)...)
	if err == nil {
		err = b.until(2*time.Minute, "OPA", func() bool {
			response, err := http.Get(url + "/health")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}
	if err != nil {
		return fail(err)
	}
	conns, err := b.newWeb(url, "/v1/data/authz/allow", "")
	return target{name: name, cpu: p.cpu, step: func(caller int, random *rand.Rand) error {
		c := w.next(random)
		t := from.tickets[c.ticket]
		reply, err := post[struct {
			Result bool `json:"result"`
		}](conns, caller, append(c.verifyBody([]byte(`{"input":`), t.CapID, t.CapToken), '}'))
		if err != nil {
			return err
		}
		return c.checkAllowed(reply.Result)
	}}, p, err
}
