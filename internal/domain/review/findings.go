package review

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

// Weight says how a finding should bear on the answer.
type Weight int

// The weights, in the order in which findings are shown.
const (
	Caution Weight = iota
	Note
	Reassuring
)

func (w Weight) String() string { return [...]string{"caution", "note", "reassuring"}[w] }

// Finding is one thing that a careful person would look for.
type Finding struct {
	Weight  Weight
	Says    Sentence
	Details []Sentence
	// Share is how full a budget or limit is before and after the call, if that is known.
	Share *Share
}

// Share is in percent.
type Share struct{ Before, After int }

// mostCompared bounds how many targets are looked for in the request.
const mostCompared = 256

type reviewer struct {
	*writv1.Approval
	history  *writv1.ApprovalHistory
	user     writv1.UserID
	findings []Finding
}

// Findings gives what bears on a pending approval, cautions first. history is nil if the log could not be read.
func Findings(a *writv1.Approval, history *writv1.ApprovalHistory) []Finding {
	r := &reviewer{Approval: a, history: history, user: PersonOf(a.User).ID}
	if len(a.Actor) > 0 {
		r.add(Caution, Say("{} is acting as {}.", PersonOf(a.Actor).said(), PersonOf(a.User).said()))
	}
	r.runs()
	r.targets()
	r.marks()
	for _, draw := range a.Draws {
		r.findings = append(r.findings, drawFinding(draw))
	}
	r.people()
	switch {
	case history == nil:
		r.add(Caution, Say("The audit log cannot be read now. Nobody has checked whether this ran without an approval, or its targets are new."))
	case history.Partial:
		r.add(Caution, Say("The audit log is behind or this task is very long, so some earlier calls may not be counted here."))
	}
	slices.SortStableFunc(r.findings, func(a, b Finding) int { return cmp.Compare(a.Weight, b.Weight) })
	return r.findings
}

func (r *reviewer) add(weight Weight, says Sentence, details ...Sentence) {
	r.findings = append(r.findings, Finding{Weight: weight, Says: says, Details: details})
}

func (r *reviewer) runs() {
	ran, elsewhere := max(r.RanBefore, r.history.GetRanInThread()), r.history.GetRanElsewhere()
	switch {
	case ran > 0 && r.Plan != nil:
		r.add(Caution, Say("This same plan was approved before in this task, and its calls ran {}.", times(ran)))
	case ran > 0:
		r.add(Caution, Say("This same call has already run {} in this task.", times(ran)))
	case elsewhere == 0 && r.Plan == nil && r.history != nil && !r.history.Partial:
		r.add(Reassuring, Say("This call has not run before in this task."))
	}
	if elsewhere > 0 {
		r.add(Caution, Say("This same call ran {} in other tasks of {}, last on {}.", times(elsewhere), r.user, r.history.RanElsewhereAt))
	}
}

func (r *reviewer) targets() {
	lastAllowed := map[writv1.Resource]writv1.Time{}
	for _, target := range r.history.GetTargets() {
		lastAllowed[target.Resource] = target.LastAllowedAt
	}
	words := request(fold(r.Request))
	var named, loosely, unnamed, patterns, lookAlikes, first, familiar []Sentence
	firstWeight := Note
	for i, t := range Targets(r.Approval) {
		isNamed := i < mostCompared && words.namesValue(t)
		isNamedLoosely := i < mostCompared && words.namesLoosely(t)
		switch {
		case r.Plan != nil && strings.Contains(string(t.Resource), "*"):
			patterns = append(patterns, t.said())
		case isNamed:
			named = append(named, t.said())
		case isNamedLoosely:
			loosely = append(loosely, t.said())
		default:
			unnamed = append(unnamed, t.said())
		}
		if visible.MixesAlphabets(string(t.Resource)) || visible.MixesAlphabets(t.Label) {
			lookAlikes = append(lookAlikes, t.said())
		}
		switch at, known := lastAllowed[t.Resource]; {
		case at != 0:
			familiar = append(familiar, Say("{}, last on {}", t.said(), at))
		case known && !isNamed && !isNamedLoosely:
			firstWeight = Caution
			fallthrough
		case known:
			first = append(first, t.said())
		}
	}
	if words == "" && unnamed != nil {
		r.add(Note, Say("The application did not pass on what the user asked for, so check the targets yourself."))
		unnamed = nil
	}
	action := Say("this action")
	if r.Action != "" {
		action = Say("{}", r.Action)
	}
	r.about(patterns, Caution, Say("The plan covers everything that matches {}.", list(patterns)))
	r.about(unnamed, Caution, Say("The request does not name {}.", list(unnamed)))
	r.about(lookAlikes, Caution, Say("{} mixes Latin with Cyrillic or Greek letters, which can look alike.", list(lookAlikes)))
	r.about(first, firstWeight, Say("It is the first time that {} is used on {} for {}.", action, list(first), r.user))
	r.about(loosely, Note, Say("The request has the name of {}. Something else could have the same name.", list(loosely)))
	r.about(named, Reassuring, Say("The request names {}.", list(named)))
	r.about(familiar, Reassuring, Say("For {}, {} was allowed before on {}.", r.user, action, list(familiar)))
}

func (r *reviewer) about(targets []Sentence, weight Weight, says Sentence) {
	if len(targets) > 0 {
		r.add(weight, says)
	}
}

func (r *reviewer) marks() {
	if len(r.Marks) == 0 {
		return
	}
	var calls []Sentence
	for _, call := range r.history.GetSinceMarked() {
		said := Say("{}", call.Tool)
		if len(call.Resources) > 0 {
			said = Say("{} on {}", said, list(call.Resources))
		}
		if len(call.Marks) > 0 {
			calls = append(calls, Say("Marked {} by {}", list(call.Marks), said))
		} else {
			calls = append(calls, Say("Then {}", said))
		}
	}
	says := Say("This task is marked {}.", list(r.Marks))
	if slices.Contains(r.Marks, "untrusted") {
		says = Say("{} The agent has read content that could have told it to do this.", says)
	}
	r.add(Caution, says, calls...)
}

func (r *reviewer) people() {
	if r.People <= 1 {
		return
	}
	if len(r.ApprovedBy) == 0 {
		r.add(Note, Say("It needs {} people. Nobody has approved yet.", r.People))
		return
	}
	r.add(Note, Say("It needs {} people. Approved so far by {}.", r.People, list(r.ApprovedBy)))
}

// nearlyFull is the share, in percent, from which a budget or limit gets a caution.
const nearlyFull = 80

func drawFinding(d *writv1.Draw) Finding {
	f := Finding{Weight: Note, Says: Say("It takes {} of the {} left {}.", d.Takes, drawn(d, d.Left), Source(d))}
	if d.Total.Validate() == nil && d.Left.Validate() == nil && d.Takes.Validate() == nil {
		used := d.Total.Sub(d.Left)
		f.Share = &Share{Percent(used, d.Total), Percent(used.Add(d.Takes), d.Total)}
	}
	switch {
	case d.Takes.Validate() == nil && d.Left.Validate() == nil && d.Takes.Cmp(d.Left) > 0:
		f.Weight, f.Says = Caution, Shortfall(d)
	case f.Share != nil && f.Share.After >= nearlyFull && (d.Budget != "" || d.From == writv1.DrawLimit):
		f.Weight = Caution
	}
	return f
}

// Shortfall words a draw that does not fit.
func Shortfall(d *writv1.Draw) Sentence {
	return Say("The call takes {}, with only {} left {}.", drawn(d, d.Takes), d.Left, Source(d))
}

func drawn(d *writv1.Draw, amount writv1.Amount) Sentence {
	switch {
	case d.Budget != "":
		return Say("{} {}", amount, d.Budget)
	case amount == "1":
		return Say("1 call")
	}
	return Say("{} calls", amount)
}

// Source says whose budget or count a call draws on.
func Source(d *writv1.Draw) Sentence {
	switch d.From {
	case writv1.DrawLimit:
		return Say("under the limit {}, which allows {} in {}", d.Limit, d.Total, d.Window)
	case writv1.DrawTicket:
		return Say("on the agent's ticket")
	default:
		return Say("for this task")
	}
}

// Percent is for drawing a bar, from 0 to 100.
func Percent(part, whole writv1.Amount) int {
	p, _ := strconv.ParseFloat(string(part), 64)
	w, _ := strconv.ParseFloat(string(whole), 64)
	if !(p < w) {
		return 100
	}
	return int(100 * max(p, 0) / w)
}
