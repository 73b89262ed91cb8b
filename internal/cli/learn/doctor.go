package learn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/recent"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// CheckName names one of the doctor's questions.
type CheckName string

// The checks.
const (
	CheckSupervisor  CheckName = "supervisor"
	CheckSharing     CheckName = "sharing"
	CheckDestructive CheckName = "destructive"
	CheckNarrowing   CheckName = "narrowing"
	CheckApproval    CheckName = "approval"
	CheckLongLived   CheckName = "long-lived"
	CheckWildcard    CheckName = "wildcard"
	CheckBus         CheckName = "bus"
	CheckWebhooks    CheckName = "webhooks"
	CheckUnlimited   CheckName = "unlimited"
	CheckFreeForm    CheckName = "free-form"
)

// Review is the answer to every question.
type Review struct {
	// Format is the version of this report.
	Format int `json:"writ_doctor"`
	// Findings counts those that are neither accepted nor advisory.
	Findings int      `json:"findings"`
	Checks   []*Check `json:"checks"`
}

// Check is one question.
type Check struct {
	Name     CheckName `json:"name"`
	Question string    `json:"question"`
	// Examined counts what was looked at, each of which is a Unit.
	Examined int64      `json:"examined"`
	Unit     string     `json:"unit"`
	Findings []*Finding `json:"findings"`
	Advice   string     `json:"advice"`
	// Advisory is set where a finding is a better way and not a fault. It counts only under Standards.Strict.
	Advisory bool `json:"advisory,omitzero"`
}

// Finding is all that one check found about one agent, action or server.
type Finding struct {
	Subject string `json:"subject"`
	Count   int64  `json:"count"`
	// Evidence is the first few cases, each in a sentence with its ids.
	Evidence []string `json:"evidence"`
	Accepted bool     `json:"accepted"`
}

// Checks lists the questions, unanswered.
func Checks() []*Check {
	return []*Check{
		{
			Name: CheckSupervisor, Question: "Can a supervisor call what its workers can?", Unit: "supervisor",
			Advice: "Take the action out of the supervisor's may_call. It needs only may_delegate to hand it out.",
		},
		{
			Name: CheckSharing, Question: "Are tickets passed between agents without a hand-off?", Unit: "call",
			Advice: "Give each agent its own ticket, with ticket.derive or ticket.handoff.",
		},
		{
			Name: CheckDestructive, Question: "Is any destructive-looking action not high-risk?", Unit: "tool",
			Advice: "Give the action risk: high, so that each call needs a person.",
		},
		{
			Name: CheckNarrowing, Question: "Is every derived ticket within its parent?", Unit: "derived ticket",
			Advice: "writ does not issue such a ticket: end its thread, and find out who can write to the issuer's database.",
		},
		{
			Name: CheckApproval, Question: "Does every high-risk allow lead back to a named person's click?", Unit: "high-risk allow",
			Advice: `Have the application pass the id of the person who clicked. If a click is missing, run "writ audit verify".`,
		},
		{
			Name: CheckLongLived, Question: "Is any ticket long-lived?", Unit: "ticket",
			Advice: "Issue tickets with a shorter ttl, and hand off to a fresh one when a task goes on.",
		},
		{
			Name: CheckWildcard, Question: "Does any ticket serve every agent, or cover every resource of a type?", Unit: "ticket",
			Advice: "Name the agent or a holder, and the task's own resources. Put what cannot be known ahead under ask.",
		},
		{
			Name: CheckBus, Question: "Are the bus's settings safe?", Unit: "server",
			Advice: "Change the setting and restart that server.",
		},
		{
			Name: CheckWebhooks, Question: "Does every webhook's receiver accept its events?", Unit: "webhook",
			Advice: `Repair the receiver, or give another URL with "writ webhook create --replace". Its events wait in the log.`,
		},
		{
			Name: CheckUnlimited, Question: "Can anything be spent with no limit across tasks?", Unit: "budget", Advisory: true,
			Advice: "Add a limit with that budget to the policy. A ticket's budget starts afresh with each task.",
		},
		{
			Name: CheckFreeForm, Question: "Does any application spell out its tickets' terms?", Unit: "application's ticket", Advisory: true,
			Advice: `Move the terms into a task of the policy ("writ policy suggest" drafts one), and limit the credential to it.`,
		},
	}
}

// Acceptance says that a check's findings are meant: all of them, or those about one subject.
type Acceptance struct {
	Check   CheckName
	Subject string
}

// Standards are what the doctor holds a scope to.
type Standards struct {
	// MaxLife is the longest life of a ticket that is not long-lived.
	MaxLife  writv1.Duration
	Accepted []Acceptance
	// Strict makes advisory checks count like the others.
	Strict bool
}

type doctor struct {
	Past
	Standards
	checks   map[CheckName]*Check
	findings map[Acceptance]*Finding

	active  *policy.Bundle
	bundles recent.Map[writv1.PolicyVersion, *policy.Bundle]
	// version is the one that the log last named.
	version writv1.PolicyVersion
	// firstCalls holds the first call with each ticket that serves any agent, and clicks each approved ticket's click.
	firstCalls, clicks recent.Map[writv1.CapID, *writv1.Event]
}

// Doctor reviews the active policy, the live tickets, the bus, the webhooks, and the period's tickets and calls. It is for an admin.
func (p Past) Doctor(ctx context.Context, standards Standards) (*Review, error) {
	review := &Review{Format: 1, Checks: Checks()}
	d := &doctor{Past: p, Standards: standards, checks: map[CheckName]*Check{}, findings: map[Acceptance]*Finding{}}
	d.bundles.Size, d.firstCalls.Size, d.clicks.Size = 8, 20_000, 20_000
	for _, c := range review.Checks {
		d.checks[c.Name], c.Advisory = c, c.Advisory && !standards.Strict
	}
	var err error
	if d.active, err = d.bundle(ctx, 0); err != nil {
		return nil, err
	}
	if d.active == nil {
		return nil, writv1.NotFound.Errorf(`the scope has no policy, so there is nothing to review: check --scope, or run "writ policy push"`)
	}
	d.supervisors()
	d.destructiveActions()
	d.unlimitedSpending()
	for _, step := range []func(context.Context) error{d.bus, d.webhooks, d.olderTickets, d.history} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	for _, c := range review.Checks {
		slices.SortFunc(c.Findings, func(a, b *Finding) int { return cmp.Compare(a.Subject, b.Subject) })
		for _, f := range c.Findings {
			f.Accepted = slices.Contains(d.Accepted, Acceptance{Check: c.Name}) || slices.Contains(d.Accepted, Acceptance{c.Name, f.Subject})
			if !f.Accepted && !c.Advisory {
				review.Findings++
			}
		}
	}
	return review, nil
}

func found[S ~string](d *doctor, name CheckName, subject S, format string, args ...any) {
	key := Acceptance{name, string(subject)}
	if d.findings[key] == nil {
		d.findings[key] = &Finding{Subject: key.Subject}
		d.checks[name].Findings = append(d.checks[name].Findings, d.findings[key])
	}
	f := d.findings[key]
	f.Count++
	if f.Count <= examples {
		f.Evidence = append(f.Evidence, fmt.Sprintf(format, args...))
	}
}

// bundle is nil for a version that is no longer kept. Version 0 is the active one.
func (d *doctor) bundle(ctx context.Context, version writv1.PolicyVersion) (*policy.Bundle, error) {
	bundle, known := d.bundles.Get(version)
	if known {
		return bundle, nil
	}
	stored, err := client.Do(ctx, d.Client, api.PolicyGet, &writv1.PolicyGetRequest{Version: version})
	if err == nil && stored.Version != 0 {
		bundle, err = policy.LoadStored(stored.Files)
	}
	if err != nil && !errors.Is(err, writv1.NotFound) {
		return nil, err
	}
	d.bundles.Put(version, bundle)
	return bundle, nil
}

func (d *doctor) bus(ctx context.Context) error {
	reply, err := client.Do(ctx, d.Client, api.AuditBus, &writv1.Empty{})
	d.checks[CheckBus].Examined = int64(len(reply.GetServers()))
	for _, setting := range reply.GetUnsafe() {
		found(d, CheckBus, "NATS", "%s", setting)
	}
	return err
}
