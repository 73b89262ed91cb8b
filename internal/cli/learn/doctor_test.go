package learn_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

var kim = object{"id": "kim"}

// findings gives "check subject: evidence" for each finding.
func findings(t *testing.T, past learn.Past) (all []string, review *learn.Review) {
	t.Helper()
	review, err := past.Doctor(t.Context(), learn.Standards{MaxLife: writv1.Hour})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range review.Checks {
		for _, f := range c.Findings {
			if c.Advisory {
				continue
			}
			all = append(all, string(c.Name)+" "+f.Subject+": "+strings.Join(f.Evidence, "; "))
		}
	}
	return all, review
}

func TestAHealthyScopeHasNoFinding(t *testing.T) {
	t.Parallel()
	s := start(t, strings.Replace(office, "tools:", "tools:\n  get_refund: {action: read}\n  listDeletedFiles: {action: read}", 1))
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	writtest.Do(s.Writ, s.Admin(), api.WebhookCreate, &writv1.WebhookCreateRequest{URL: writv1.Token(receiver.URL), Kinds: []writv1.EventKind{"*"}})
	ticket := s.task(kim)
	s.burn(ticket, "kim")
	s.call("temp", client.NewTicket(ticket.ID, writv1.NewCapToken()), "send", nil, writv1.ReasonUnknownTicket)
	next, err := s.App().Handoff(t.Context(), ticket, client.Terms{Agent: writv1.AnyAgent, Holder: "lead", Grants: client.Grants{client.Allow("read", "doc:1"), client.Ask("read", "doc:*")}})
	if err == nil {
		next, err = s.Agent("lead").Derive(t.Context(), next, client.Terms{Agent: "temp"})
	}
	if err != nil {
		t.Fatal(err)
	}
	s.call("temp", next, "read", object{"id": "1"}, writv1.ReasonOK)
	all, review := findings(t, s.past())
	if len(all) > 0 || review.Findings > 0 {
		t.Errorf("found %q", all)
	}
	for _, c := range review.Checks {
		if c.Examined == 0 {
			t.Errorf("%s examined nothing", c.Name)
		}
	}
}

func TestEachAilmentIsFoundWithItsEvidence(t *testing.T) {
	t.Parallel()
	server := writtest.Start(t, nil)
	read := client.Grants{client.Allow("read", "doc:1")}
	for name, c := range map[string]struct {
		edit [2]string
		// act gives an id that the evidence must name.
		act  func(scope) string
		want []string
	}{
		"a supervisor that calls": {edit: [2]string{"lead: {", "lead: {may_call: [login], "}, want: []string{"supervisor lead: login"}},
		"a destructive tool":      {edit: [2]string{"tools:", "tools:\n  deleteDoc: {action: read}"}, want: []string{"destructive read"}},
		"a destructive action":    {edit: [2]string{"login", "db.drop"}, want: []string{"destructive db.drop"}},
		"another's ticket": {want: []string{"sharing temp"}, act: func(s scope) string {
			return string(s.call("temp", s.task(kim), "send", nil, writv1.ReasonWrongAgent).DecisionID)
		}},
		"one ticket for all": {want: []string{"sharing temp", "wildcard *"}, act: func(s scope) string {
			ticket := s.Issue(kim, client.Terms{Agent: writv1.AnyAgent, Grants: read})
			s.call("clerk", ticket, "read", object{"id": "1"}, writv1.ReasonOK)
			s.call("temp", ticket, "read", object{"id": "1"}, writv1.ReasonOK)
			return string(ticket.ID)
		}},
		"a whole disk": {want: []string{"wildcard clerk"}, act: func(s scope) string {
			return string(s.Issue(kim, client.Terms{Agent: "clerk", Grants: client.Grants{client.Allow("open", "file:/**")}}).ID)
		}},
		"a long life": {want: []string{"long-lived clerk"}, act: func(s scope) string {
			return string(s.IssueIn(s.Open(client.Task{User: kim, TTL: 9 * time.Hour}), client.Terms{Agent: "clerk", Grants: read, TTL: 8 * time.Hour}).ID)
		}},
		"nobody's click": {want: []string{"approval burn"}, act: func(s scope) string {
			return string(s.burn(s.task(object{"id": "System"}), "System").DecisionID)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, id := scope{server.NewScope(t, writtest.Policy(strings.ReplaceAll(office, c.edit[0], c.edit[1]))), t}, ""
			if c.act != nil {
				id = c.act(s)
			}
			all, review := findings(t, s.past())
			if review.Findings != len(c.want) || !slices.EqualFunc(all, c.want, func(got, want string) bool { return strings.HasPrefix(got, want) && strings.Contains(got, id) }) {
				t.Errorf("found %q, want %q naming %s", all, c.want, id)
			}
		})
	}
}

func TestAdviceFailsOnlyAStrictReview(t *testing.T) {
	t.Parallel()
	const advised = `
tasks: {file: {agent: clerk, grants: [{actions: [send]}]}}
limits: [{id: daily, actions: [send], budgets: {eur: 10}, window: 24h}]
`
	strict := func(s scope) (subjects []string) {
		review, err := s.past().Doctor(t.Context(), learn.Standards{MaxLife: writv1.Hour, Strict: true})
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range review.Checks {
			for _, f := range c.Findings {
				subjects = append(subjects, string(c.Name)+" "+f.Subject)
			}
		}
		if review.Findings != len(subjects) {
			t.Errorf("%d of %q count", review.Findings, subjects)
		}
		return subjects
	}
	s := start(t, office)
	s.task(kim)
	if got := strict(s); !slices.Equal(got, []string{"unlimited send", "free-form app/app"}) {
		t.Errorf("found %q", got)
	}
	s = scope{s.NewScope(t, writtest.Policy(office+advised)), t}
	_, ticket := s.StartTask(client.Task{Name: "file", User: kim})
	if _, err := s.Agent("clerk").Derive(t.Context(), ticket, client.Terms{}); err != nil {
		t.Fatal(err)
	}
	if got := strict(s); got != nil {
		t.Errorf("with a task and a limit, found %q", got)
	}
}

func TestALiveTicketIsFoundHoweverShortThePeriod(t *testing.T) {
	t.Parallel()
	s := start(t, office)
	ticket := s.Issue(kim, client.Terms{Agent: "clerk", Grants: client.Grants{client.Allow("read", "doc:*")}})
	past := s.past()
	past.Since = writv1.Now()
	if all, _ := findings(t, past); len(all) != 1 {
		t.Errorf("found %q", all)
	}
	if err := s.App().Revoke(t.Context(), ticket); err != nil {
		t.Fatal(err)
	}
	if all, _ := findings(t, past); len(all) != 0 {
		t.Errorf("after the revocation, found %q", all)
	}
}
