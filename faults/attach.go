package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/writ/writ/faults/cluster"
	"github.com/writ/writ/internal/server/provision"
)

// attach runs a cluster for as long as a command, which gets pkg/writtest's variables, or else until a signal.
func (o options) attach(ctx context.Context) error {
	return o.withCluster(ctx, func(c *cluster.Cluster) error {
		if len(o.command) == 0 {
			fmt.Printf("The cluster is up, with its logs in %s. Stop it with Ctrl-C. To use it:\n\n  export WRIT_SERVER=%s WRIT_TOKEN=@%s WRIT_TLS_CA=%s\n\nHTTP  %s\nNATS  %s\n",
				c.Dir, c.HTTPURLs[0], c.File(provision.AdminTokenFile), c.File("ca.pem"), strings.Join(c.HTTPURLs, " "), strings.Join(c.NATSURLs, ","))
			<-ctx.Done()
			return c.Died()
		}
		cmd := exec.CommandContext(ctx, o.command[0], o.command[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.Env = append(os.Environ(),
			"WRIT_TEST_SERVER="+c.HTTPURLs[0], "WRIT_TEST_NATS="+strings.Join(c.NATSURLs, ","), "WRIT_TEST_TOKEN="+c.AdminToken.Reveal(),
			"SSL_CERT_FILE="+c.File("ca.pem"), "NODE_EXTRA_CA_CERTS="+c.File("ca.pem"))
		return errors.Join(cmd.Run(), c.Died())
	})
}
