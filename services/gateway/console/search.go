package console

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/proto/writv1"
)

// search is what the decisions page, its chart and its export are about.
type search struct {
	filter *writv1.AuditQueryRequest
	// Words, Show, Since and Until are the form's fields.
	Words, Show  string
	Since, Until dateField
	// Exact are the conditions that links from other pages add.
	Exact []condition
	// Period is the name of one of the periods, or empty where dates are given.
	Period string
}

type condition struct{ Name, Value, Without string }

// dateField is an input of the type date or datetime-local.
type dateField struct{ Type, Value string }

type period struct {
	Name, Label string
	length      writv1.Duration
}

var periods = []period{
	{"hour", "Hour", writv1.Hour}, {"day", "Day", writv1.Day}, {"week", "Week", 7 * writv1.Day}, {"month", "Month", 30 * writv1.Day}, {"all", "All", 0},
}

// everyEvent is the choice that shows more than decisions.
const everyEvent = "events"

func (v *visit) search(now writv1.Time) (*search, error) {
	form := v.r.URL.Query()
	f := &writv1.AuditQueryRequest{
		Kind: writv1.EventDecision, Reason: writv1.Reason(form.Get("reason")), AgentID: writv1.AgentName(form.Get("agent")),
		UserID: writv1.UserID(form.Get("user")), Tool: writv1.ToolName(form.Get("tool")), Resource: writv1.Resource(form.Get("resource")),
	}
	s := &search{filter: f, Words: strings.TrimSpace(form.Get("q")), Show: form.Get("decision")}
	if s.Show == everyEvent {
		f.Kind = ""
	} else {
		f.Decision = writv1.Decision(s.Show)
	}
	for _, name := range []string{"agent", "user", "tool", "resource", "reason"} {
		if value := form.Get(name); value != "" {
			s.Exact = append(s.Exact, condition{name, value, v.here(name, "")})
		}
	}
	if err := s.readDates(form); err != nil || f.Since != 0 || f.Until != 0 {
		return s, err
	}
	// Whoever searches means the whole log, unless they say otherwise.
	s.Period = "day"
	if s.narrowed() {
		s.Period = "all"
	}
	s.Period = cmp.Or(form.Get("period"), s.Period)
	i := slices.IndexFunc(periods, func(p period) bool { return p.Name == s.Period })
	if i < 0 {
		return nil, writv1.InvalidRequest.Errorf("the period must be hour, day, week, month or all")
	}
	if periods[i].length > 0 {
		f.Since = startOfMinute(now).Add(writv1.Minute - periods[i].length)
	}
	return s, nil
}

func startOfMinute(t writv1.Time) writv1.Time { return writv1.At(t.Std().Truncate(time.Minute)) }

// narrowed reports whether the search has conditions besides the period and the kind of decision.
func (s *search) narrowed() bool { return s.filter.Search != "" || len(s.Exact) > 0 }

// typedDates is a day or a range of days among the words.
var typedDates = regexp.MustCompile(`(?:^|\s)(\d{4}-\d\d-\d\d)(?:\s*(?:\.\.|to|-|–)\s*(\d{4}-\d\d-\d\d))?(?:\s|$)`)

func (s *search) readDates(form url.Values) (err error) {
	since, until := strings.TrimSpace(form.Get("since")), strings.TrimSpace(form.Get("until"))
	if typed := typedDates.FindStringSubmatch(s.Words); typed != nil {
		since, until = typed[1], cmp.Or(typed[2], typed[1])
		s.Words = strings.TrimSpace(strings.Replace(s.Words, typed[0], " ", 1))
	}
	s.filter.Search = s.Words
	if s.filter.Since, s.Since, err = readDate(since, 0); err != nil {
		return err
	}
	if s.filter.Until, s.Until, err = readDate(until, writv1.Day); err != nil {
		return err
	}
	if s.filter.Until != 0 && s.filter.Since >= s.filter.Until {
		return writv1.InvalidRequest.Errorf("the first date is after the second")
	}
	return nil
}

const localTime = "2006-01-02T15:04:05"

// readDate reads UTC. A day without a time stands for the moment that is intoDay after its start.
func readDate(given string, intoDay writv1.Duration) (writv1.Time, dateField, error) {
	if given == "" {
		return 0, dateField{Type: "date"}, nil
	}
	if day, err := time.Parse(time.DateOnly, given); err == nil {
		return writv1.At(day).Add(intoDay), dateField{"date", given}, nil
	}
	for _, layout := range []string{time.RFC3339, localTime, "2006-01-02T15:04"} {
		if moment, err := time.Parse(layout, given); err == nil {
			return writv1.At(moment), dateField{"datetime-local", moment.UTC().Format(localTime)}, nil
		}
	}
	return 0, dateField{}, writv1.InvalidRequest.Errorf("%.40q is not a date such as 2027-01-31", given)
}

var idPages = map[string]string{"thr": "threads/", "dec": "decisions/", "evt": "events/"}

var bareID = regexp.MustCompile(`^(thr|dec|evt)_[0-9a-z]{24,}$`)

// pageOfID gives the page for words that are one id, or "".
func (s *search) pageOfID() string {
	if id := bareID.FindStringSubmatch(strings.ToLower(s.Words)); id != nil {
		return idPages[id[1]] + id[0]
	}
	return ""
}
