package cluster

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/writ/writ/internal/testing/pgtest"
)

// AddStandby starts a synchronous standby, and restarts the services with a URL that names both database servers.
func (c *Cluster) AddStandby(ctx context.Context) (err error) {
	if c.Standby, err = c.newDatabase(); err != nil {
		return err
	}
	both, err := withSecondHost(c.DatabaseURL, c.Standby)
	if err = errors.Join(err, c.Standby.Follow(c.Database)); err != nil {
		return err
	}
	for _, process := range c.ServiceProcesses() {
		if i := slices.Index(process.Args, c.DatabaseURL); i >= 0 {
			process.Args[i] = both
			err = errors.Join(err, process.Stop(), process.Start(ctx))
		}
	}
	c.DatabaseURL = both
	return err
}

func withSecondHost(address string, second *pgtest.Server) (string, error) {
	both, err := url.Parse(address)
	other, otherErr := url.Parse(second.URL)
	if err = errors.Join(err, otherErr); err != nil {
		return "", err
	}
	both.Host += "," + other.Host
	both.RawQuery += "&target_session_attrs=read-write"
	return both.String(), nil
}

// FailOver crashes the database and promotes the standby. The old primary is then Standby, and stays down.
func (c *Cluster) FailOver() error {
	c.Database.Crash()
	c.Database, c.Standby = c.Standby, c.Database
	return c.Database.Promote()
}
