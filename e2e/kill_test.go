package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

// asWrit is the variable that makes the test binary run as the writ program.
const asWrit = "E2E_RUN_AS_WRIT"

// program is writ on a data folder, with none of the settings that the environment may hold.
func program(t *testing.T, data string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, append(args, "--data", data)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WRIT_") }), asWrit+"=1")
	return cmd
}

// up runs "writ up" until kill is called, which sends SIGKILL and waits.
func up(t *testing.T, data string) (d desk, kill func()) {
	d.t = t
	cmd := program(t, data, "up", "--json", "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0")
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	equal(d, "the error", err, nil)
	equal(d, "the error", cmd.Start(), nil)
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(kill)
	var address stack.Address
	equal(d, "the error of starting", json.UnmarshalDecode(jsontext.NewDecoder(stdout), &address), nil)
	token, err := os.ReadFile(filepath.Join(data, stack.TokenFile))
	equal(d, "the error", err, nil)
	d.Writ = writtest.Attach(t, address.HTTP, address.NATS, writv1.Token(strings.TrimSpace(string(token))), nil)
	return d, kill
}

// answers is what callers were told, over all the lives of a server.
type answers struct {
	mu        sync.Mutex
	decisions map[writv1.DecisionID]writv1.Reason
	// restored has each answered settle, and whether it gave back the use and the money.
	restored map[writv1.DecisionID]bool
}

// spend checks one call of five euros, and settles it if it is allowed.
func (a *answers) spend(ctx context.Context, host *client.Client, h held, outcome writv1.Outcome) (writv1.Reason, error) {
	reply, err := client.Do(ctx, host, api.Verify, &writv1.VerifyRequest{
		CapID: h.CapID, CapToken: h.CapToken, Agent: h.agent, Tool: "waive_fine", Params: writv1.JSON(fiveEuro), IdempotencyKey: writv1.IdempotencyKey(rand.Text()),
	})
	if err != nil {
		return "", err
	}
	a.mu.Lock()
	a.decisions[reply.DecisionID] = reply.Reason
	a.mu.Unlock()
	if reply.Decision != writv1.Allow {
		return reply.Reason, nil
	}
	settled, err := client.Do(ctx, host, api.Settle, &writv1.SettleRequest{DecisionID: reply.DecisionID, Outcome: outcome})
	if err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.restored[reply.DecisionID] = settled.Restored
	}
	return reply.Reason, err
}

// load has many callers spend each ticket until it is refused or ctx ends. It tells allowed of each allow.
func (a *answers) load(ctx context.Context, t *testing.T, host *client.Client, tickets []held, allowed func()) {
	outcomes := []writv1.Outcome{writv1.OutcomeSucceeded, writv1.OutcomeFailed, writv1.OutcomeSucceeded, writv1.OutcomeNotReached}
	var callers sync.WaitGroup
	for i := range 8 * len(tickets) {
		callers.Go(func() {
			for n := i; ; n++ {
				reason, err := a.spend(ctx, host, tickets[i%len(tickets)], outcomes[n%len(outcomes)])
				if err != nil && ctx.Err() == nil && !errors.Is(err, writv1.Unavailable) {
					t.Error(err)
				}
				if reason != writv1.ReasonOK || err != nil {
					return
				}
				allowed()
			}
		})
	}
	callers.Wait()
}

func TestAKillUnderLoadOverspendsNothingAndLosesNoRecord(t *testing.T) {
	if os.Getenv("WRIT_TEST_SERVER") != "" {
		t.Skip("it kills a server of its own, which says nothing about the one under test")
	}
	t.Parallel()
	// Each ticket is good for so many calls, one by its uses and the other by its budget. They outlast the kills.
	const calls, kills, allowsPerLife = 600, 4, 100
	data := t.TempDir()
	d, kill := up(t, data)
	d.Push(library)
	tickets := []held{
		d.issue("cashier", fmt.Sprintf(`%s,"ttl":"1h","uses":%d,"budgets":{"eur":%d}`, waivers, calls, 10*calls)),
		d.issue("cashier", fmt.Sprintf(`%s,"ttl":"1h","uses":%d,"budgets":{"eur":%d}`, waivers, 2*calls, 5*calls)),
	}
	scope, host := d.Scope, d.Token(writv1.RoleTool, "till", writv1.AnyTool)
	told := &answers{decisions: map[writv1.DecisionID]writv1.Reason{}, restored: map[writv1.DecisionID]bool{}}

	for range kills {
		ctx, stop := context.WithCancel(t.Context())
		var allows atomic.Int64
		till := d.Connect(host)
		told.load(ctx, t, till, tickets, func() {
			if allows.Add(1) == allowsPerLife {
				kill()
				stop()
			}
		})
		equal(d, "whether the kill came under load", ctx.Err() != nil, true)
		stop()
		till.Close()
		d, kill = up(t, data)
		d.Scope = scope
	}
	told.load(t.Context(), t, d.Connect(host), tickets, func() {})
	// A caller may have been refused just before another gave a use back.
	for i, want := range []writv1.Reason{writv1.ReasonExhausted, writv1.ReasonBudgetExceeded} {
		for reason, n := writv1.ReasonOK, 0; reason != want; n++ {
			var err error
			reason, err = told.spend(t.Context(), d.Connect(host), tickets[i], writv1.OutcomeSucceeded)
			if err != nil || n > calls || (reason != writv1.ReasonOK && reason != want) {
				t.Fatalf("got %s, %v; want %s", reason, err, want)
			}
		}
	}
	equal(d, "what is left", d.left(tickets[0]), fmt.Sprintf("0 uses, %d eur", 5*calls))
	equal(d, "what is left", d.left(tickets[1]), fmt.Sprintf("%d uses, 0 eur", calls))

	// The log also has the calls whose answers a kill cut off, so it accounts for every use.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		spent, missing := told.compare(d)
		if missing == 0 && spent[tickets[0].CapID] == calls && spent[tickets[1].CapID] == calls {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the log lacks %d answers, and has %v calls spent where each ticket had %d", missing, spent, calls)
		}
	}
	if out, err := program(t, data, "audit", "verify", "--scope", string(scope)).CombinedOutput(); err != nil {
		t.Fatalf("the log does not verify: %v: %s", err, out)
	}
}

// compare fails if the log has a record twice or contradicts an answer. It gives each ticket's allows less those
// that were given back, and the number of answers that the log does not have yet.
func (a *answers) compare(d desk) (spent map[writv1.CapID]int, missing int) {
	spent, missing = map[writv1.CapID]int{}, len(a.decisions)+len(a.restored)
	seen := map[string]bool{}
	for e, err := range d.Admin().AuditQuery().Events(d.t.Context(), &writv1.AuditQueryRequest{}) {
		equal(d, "the error", err, nil)
		record := fmt.Sprint(e.Kind, " ", cmp.Or(string(e.DecisionID), string(e.EventID)))
		equal(d, "whether the log repeats "+record, seen[record], false)
		seen[record] = true
		switch e.Kind {
		case writv1.EventDecision:
			if reason, answered := a.decisions[e.DecisionID]; answered {
				equal(d, "the reason of "+record, e.Reason, reason)
				missing--
			}
			if e.Decision == writv1.Allow {
				spent[e.CapID]++
			}
		case writv1.EventSettled:
			if restored, answered := a.restored[e.DecisionID]; answered {
				equal(d, "restored in "+record, e.GetRestored(), restored)
				missing--
			}
			if e.GetRestored() {
				spent[e.CapID]--
			}
		}
	}
	return spent, missing
}
