// Command bench runs writ and its peers in turn, as separate processes on loopback, on the same generated work.
// writ runs as `writ up` does by default. Run it from the repository's root, on Linux, on a quiet machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

type settings struct {
	seed    uint64
	rounds  int
	round   time.Duration
	tickets int
	events  int64
	writ    string
	chart   string
	short   bool
}

// part is a group of rows that share their servers.
type part struct {
	name string
	run  func(*session) error
	// long parts are left out of -check.
	long bool
}

var parts = []part{
	{"uncounted", uncounted, false},
	{"counted", counted, false},
	{"budget", sharedBudget, false},
	{"limit", limited, false},
	{"tasks", wholeTasks, false},
	{"scale", scale, false},
	{"workload", workloadTokens, false},
	{"list", longList, false},
	{"hook", hookWaits, false},
	{"sdk", guardedCalls, false},
	{"waits", waits, true},
	{"mcp", proxyWaits, true},
	{"cluster", onCluster, true},
	{"log", largeLog, true},
	{"console", consolePages, true},
}

func main() {
	var s settings
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	flag.Uint64Var(&s.seed, "seed", 1, "seed of the generated work")
	flag.IntVar(&s.rounds, "rounds", 3, "rounds of each workload; the median is reported")
	flag.DurationVar(&s.round, "round", 10*time.Second, "length of a round")
	flag.IntVar(&s.tickets, "tickets", 100_000, "live tickets")
	flag.Int64Var(&s.events, "events", 10_000_000, "events in the log of the part named log")
	flag.StringVar(&s.writ, "writ", "", "a writ binary to measure, in place of a fresh build")
	flag.StringVar(&s.chart, "chart", "", "a file to draw the ratios in, as SVG")
	only := flag.String("only", "", "the parts to run, with commas: "+strings.Join(names, ", "))
	check := flag.Bool("check", false, "use 3-second rounds and a fifth of the tickets for the part named scale, leave out the parts without a target, and fail if a required ratio is missed")
	flag.Parse()
	if *check {
		s.round, s.short = 3*time.Second, true
	}
	chosen := slices.DeleteFunc(slices.Clone(parts), func(p part) bool {
		return (*check && p.long) || (*only != "" && !slices.Contains(strings.Split(*only, ","), p.name))
	})
	if err := run(s, chosen, *check); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s settings, chosen []part, check bool) error {
	if len(chosen) == 0 {
		return errors.New("-only names no part")
	}
	debug.SetGCPercent(400) // The load shares the cores with what it measures.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, err := newSession(ctx, s)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	for _, p := range chosen {
		err := p.run(b)
		b.stopServers()
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	b.report.print(os.Stdout)
	if s.chart != "" {
		if err := os.WriteFile(s.chart, b.report.chart(), 0o644); err != nil {
			return err
		}
	}
	if missed := b.report.missed(); check && missed != nil {
		return fmt.Errorf("missed: %s", strings.Join(missed, "; "))
	}
	return nil
}
