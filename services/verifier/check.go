package verifier

import (
	"bytes"
	"sync"
	"time"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/decisionid"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/signing"
	"github.com/writ/writ/proto/writv1"
)

// check is one request on its way through a batch.
type check struct {
	from    *bus.Request
	request writv1.VerifyRequest
	params  jsonvalue.Object

	// tries counts how often the issuer has sent the check back, since firstTry.
	tries    int
	firstTry time.Time
	decision
}

// decision is what one try at a check finds.
type decision struct {
	ticket encodedTicket
	// err is why the ticket could not be looked up.
	err     error
	decoded decodedTicket

	verdict decide.Verdict
	event   writv1.Event
	// claimed is set, and claim filled in, if only the issuer can finish the decision.
	claimed bool
	claim   writv1.Claim
	// previewed is set for an allow that was only asked about, and so is not recorded.
	previewed bool
	// watches is set for a denial that puts actions under watch which were not yet.
	watches bool
	// signer is set if an allow needs a call token. It is found before anything is spent.
	signer *signing.Signer
}

// spareChecks holds checks that were answered, cleared. A check is large, and memory that was just used is quick.
var spareChecks = sync.Pool{New: func() any { return new(check) }}

func newCheck(from *bus.Request) *check {
	k := spareChecks.Get().(*check)
	k.from = from
	return k
}

func (k *check) parse() (err error) {
	if k.tries > 0 {
		return nil
	}
	if err := k.from.Decode(&k.request); err != nil {
		return err
	}
	k.params, err = jsonvalue.ParseObject(k.request.Params)
	return err
}

func (k *check) decide(in *setting) error {
	caller := k.from.Caller
	if err := in.hosts.MayVerify(caller, k.request.Tool); err != nil {
		return err
	}
	thread, record, err := k.ticket.decode(caller.Scope, &k.decoded)
	if err != nil {
		return err
	}
	call := decide.Check{Bundle: in.policy.Bundle, Thread: thread, Ticket: record, Request: &k.request, Params: k.params, Now: in.now, Records: in.records}
	call.Suspensions = in.suspensions
	k.verdict = decide.Call(call)
	if k.verdict.Audience != "" {
		if k.signer, err = in.signers.Get(caller.Scope); err != nil {
			return err
		}
	}
	k.describe(in, thread)
	if err := in.keys.masker.Fit(&k.event, k.request.Params, k.verdict.Resources); err != nil {
		return err
	}
	k.event.Task = record.GetTicket().GetTask()
	if shadow := in.policy.Shadow; shadow != nil {
		call.Bundle = shadow.Bundle
		k.compare(shadow.Number, decide.Call(call))
	}
	if len(k.verdict.Marks) > 0 && in.marks.hasAll(thread, k.verdict.Marks) {
		k.verdict.Marks = nil
	}
	switch {
	case ledger.Needed(call, &k.verdict):
		ledger.FillClaim(&k.claim, k.event.Caller, call, &k.verdict)
		k.claimed, k.claim.PolicyVersion = true, in.policy.Number
		k.watches = ledger.Lacking(thread.Watched, k.verdict.Related) != nil
		k.event.Spent = nil // The issuer says what was drawn.
	case k.verdict.Reason == writv1.ReasonOK && k.request.Preview:
		k.previewed = true
	case k.verdict.Reason == writv1.ReasonOK:
		k.event.DecisionID = in.keys.decisions.Allowed(caller, k.request.CapID)
	default:
		k.event.DecisionID = decisionid.Refused()
	}
	return nil
}

func (k *check) passes() bool { return k.verdict.Reason.Decision() != writv1.Deny }

// describe makes the decision's event, with nothing in it that the log may not keep.
func (k *check) describe(in *setting, thread *writv1.Thread) {
	r, v := &k.request, &k.verdict
	event := k.event.Begin(writv1.EventDecision, k.from.Caller, in.now).About(thread)
	event.Decide(v.Reason)
	// A token that was sent in the place of a name must not reach the log.
	event.CapID, event.AgentID, event.Tool = masked(r.CapID), masked(r.Agent), masked(r.Tool)
	event.Purpose, event.IdempotencyKey = masked(v.Purpose), masked(r.IdempotencyKey)
	event.Action, event.Resources, event.Rules, event.PolicyVersion = v.Action, mask.Resources(v.Resources), v.Rules, in.policy.Number
	event.Record, event.SuspensionID = in.records.Of(r.Agent, v.Action), v.Suspension
	event.AttemptID = masked(r.AttemptID)
	if v.Reason == writv1.ReasonHostRefused {
		event.Detail = mask.Text(r.Refusal)
	}
	if r.Intent != nil {
		event.Intent = &writv1.Intent{Action: masked(r.Intent.Action), Resource: masked(r.Intent.Resource), Description: mask.Text(r.Intent.Description)}
	}

	var hidden []mask.Path
	if tool := in.policy.Tool(r.Tool); tool != nil {
		hidden = tool.WriteOnly
	}
	masker := in.keys.masker
	if len(r.Params) > 0 {
		event.Params = masker.JSON(r.Params, k.params, hidden)
	}
	if k.passes() {
		event.AllowedParams = event.Params
		if v.Changed {
			event.AllowedParams = masker.JSON(v.Params, v.Allowed, hidden)
		}
	}
	if v.Reason == writv1.ReasonOK {
		event.Spent = v.Spends
	}
}

func masked[T ~string](name T) T { return T(mask.Text(string(name))) }

func (k *check) compare(version writv1.PolicyVersion, shadow decide.Verdict) {
	paramsDiffer := k.passes() && shadow.Reason == k.verdict.Reason && !bytes.Equal(shadow.Params, k.verdict.Params)
	if paramsDiffer || shadow.Reason != k.verdict.Reason {
		k.event.Shadow = &writv1.ShadowDecision{PolicyVersion: version, Reason: shadow.Reason, Rules: shadow.Rules, ParamsDiffer: paramsDiffer}
	}
}

// complete adds what only the verifier has: the event and the ledger hold the arguments masked.
func (k *check) complete(reply *writv1.VerifyReply) (err error) {
	if reply.Reason == writv1.ReasonInvalidParams {
		reply.Detail = k.verdict.Detail
	}
	if reply.Decision == writv1.Allow {
		reply.Params = k.verdict.Params
	}
	if reply.Decision == writv1.Allow && k.signer != nil {
		if reply.CallToken, err = k.callToken(reply); err != nil {
			return err
		}
	}
	k.from.Watch.Decided(&k.event, reply)
	return nil
}

// reply ends the check, which must not be used afterwards.
func (k *check) reply(reply *writv1.VerifyReply, err error) {
	if err == nil && !reply.Preview {
		err = k.complete(reply)
	}
	k.from.Reply(reply, err)
	*k = check{}
	spareChecks.Put(k)
}
