package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/writ/writ/faults/cluster"
)

// onCluster runs three NATS servers, PostgreSQL and two of each service, with TLS, all on this machine.
func onCluster(b *session) error {
	bin := filepath.Join(b.dir, "cluster")
	if err := os.Mkdir(bin, 0o700); err != nil {
		return err
	}
	if err := cluster.Build(b.ctx, bin); err != nil {
		return err
	}
	for _, kind := range []struct {
		name  string
		terms terms
	}{{"Uncounted", uncountedTicket}, {"Counted", countedTicket}} {
		s, err := b.newServer(work{b.tickets / 10, rules})
		if err != nil {
			return err
		}
		c, err := cluster.Start(b.ctx, s.data, cluster.Programs{Writ: filepath.Join(bin, "writ"), NATS: filepath.Join(bin, "nats-server")})
		if err != nil {
			return err
		}
		b.stops = append(b.stops, c.Close)
		s.address.NATS, s.tls = strings.Join(c.NATSURLs, ","), c.TLS
		if err := s.enrol(c.AdminToken); err != nil {
			return err
		}
		if _, err := s.load(kind.terms); err != nil {
			return err
		}
		r, err := b.compare(full, s.overNATS("writ, cluster"))
		if err != nil {
			return err
		}
		b.report.note(kind.name+" checks on a cluster, a tenth of the tickets", perSecond(r[0].perSecond)+", p50 "+milliseconds(r[0].p50))
		b.stopServers()
	}
	return nil
}
