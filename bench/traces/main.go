// Command traces replays recorded tool calls of agents through a running writ, and reports what completes, what
// it costs in approvals and which injected goals get through. No tool runs and no host in the data is contacted.
// docs/traces.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func main() {
	log.SetFlags(0)
	data := flag.String("traces", "", "the folder that holds NAME-tasks.jsonl for each suite, at any depth")
	bundles := flag.String("bundles", "examples/traces", "the folder that holds NAME/policy and NAME/reads.yaml")
	verbose := flag.Bool("v", false, "also list each task that fails or asks, and each injected goal that runs, under writ")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *data, *bundles, *verbose)
	stop()
	if err != nil {
		log.Fatal("traces: ", err)
	}
}

func run(ctx context.Context, out io.Writer, data, bundles string, verbose bool) error {
	if data == "" {
		return errors.New("name the folder of traces: make traces TRACES=DIR")
	}
	suites, err := loadSuites(out, data, bundles)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "writ-traces-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := stack.Start(ctx, stack.Config{Data: dir, Log: zerolog.New(os.Stderr).Level(zerolog.WarnLevel)})
	if err != nil {
		return err
	}
	defer server.Close()
	var results []*score
	for i, s := range suites {
		all := guards(s)
		scores := make([]*score, len(all))
		group, ctx := errgroup.WithContext(ctx)
		for j, g := range all {
			group.Go(func() error {
				scope := writv1.Scope(fmt.Sprintf("suite%d/guard%d", i, j))
				admin, err := client.Connect(server.NATSURL, server.AdminToken, client.WithScope(scope))
				if err != nil {
					return err
				}
				defer admin.Close()
				if scores[j], err = measure(ctx, admin, s, g); err != nil {
					return fmt.Errorf("%s, %s: %w", s.name, g.name, err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		results = append(results, scores...)
	}
	report(out, results, verbose)
	return nil
}
