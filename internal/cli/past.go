package cli

import (
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/proto/writv1"
)

// moment is a flag that takes a time, or a duration ago.
type moment struct {
	at    writv1.Time
	given string
}

func (*moment) Type() string     { return "time" }
func (m *moment) String() string { return m.given }

func (m *moment) Set(text string) error {
	var ago writv1.Duration
	m.given = text
	if ago.UnmarshalText([]byte(text)) == nil {
		m.at = writv1.Now().Add(-ago)
	} else if m.at.UnmarshalText([]byte(text)) != nil {
		return usagef("give a duration ago such as 7d or 90m, or an RFC 3339 time such as 2027-01-02T15:04:05Z")
	}
	return nil
}

// period is the flags of a command that scans the log.
type period struct{ since, until moment }

// periodFlags takes the default of --since, which is empty for all of the log.
func periodFlags(cmd *cobra.Command, since string) *period {
	p, usage := &period{}, "the start of the period: a duration ago such as 7d, or RFC 3339"
	if since == "" {
		usage += " (default all of the log)"
	} else {
		_ = p.since.Set(since) // The commands' own defaults are valid.
	}
	cmd.Flags().Var(&p.since, "since", usage)
	cmd.Flags().Var(&p.until, "until", "the end of the period (default now)")
	return p
}

// scan connects and runs a job on the period, with progress.
func (a *app) scan(p *period, job func(learn.Past, *progress) error) error {
	if p.until.at != 0 && p.until.at <= p.since.at {
		return usagef("--until must be later than --since")
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	progress := a.progress("read")
	defer progress.end()
	return job(learn.Past{Client: c, Since: p.since.at, Until: p.until.at, Progress: progress.update}, progress)
}
