package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const callers = 64

// target is something to put under load.
type target struct {
	name string
	// step does one unit of work as the numbered caller, and checks the answer.
	step func(caller int, random *rand.Rand) error
	// drain, if set, returns once the work that the steps left behind is done. It is on the clock.
	drain func(steps int) error
	// rest, if set, returns once the server has done the work that it put off, which must not slow another's round.
	rest func()
	// cpu, if set, is the server's processor time so far.
	cpu func() time.Duration
}

// shape is how a load is offered. With a rate, steps start on a schedule and their latency counts from it.
type shape struct {
	callers int
	rate    float64
}

type result struct {
	perSecond float64
	p50, p99  time.Duration
}

// compare gives each target's medians. Their rounds take turns, so that a slow spell of the machine is shared.
func (b *session) compare(s shape, targets ...target) ([]result, error) {
	rounds := make([][]result, len(targets))
	for round := -1; round < b.rounds; round++ {
		for i, t := range targets {
			length := b.round
			if round < 0 {
				length /= 10 // Warming up.
			}
			// What the last server left for the kernel to write would hold up this one's fsyncs.
			if err := exec.CommandContext(b.ctx, "sync").Run(); err != nil {
				return nil, err
			}
			r, err := b.drive(t, s, length, uint64(round+1))
			if err != nil {
				return nil, err
			}
			if t.rest != nil {
				t.rest()
			}
			if round >= 0 {
				rounds[i] = append(rounds[i], r)
			}
		}
	}
	medians := make([]result, len(targets))
	for i, rs := range rounds {
		medians[i] = result{
			median(rs, func(r result) float64 { return r.perSecond }),
			median(rs, func(r result) time.Duration { return r.p50 }),
			median(rs, func(r result) time.Duration { return r.p99 }),
		}
	}
	return medians, nil
}

func median[T any, V cmp.Ordered](items []T, of func(T) V) V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = of(item)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func (b *session) drive(t target, s shape, length time.Duration, round uint64) (result, error) {
	if t.cpu == nil {
		t.cpu = func() time.Duration { return 0 }
	}
	group, ctx := errgroup.WithContext(b.ctx)
	latencies := make([][]time.Duration, s.callers)
	var scheduled atomic.Int64
	cpu, start := t.cpu(), time.Now()
	for caller := range s.callers {
		random := rand.New(rand.NewPCG(b.seed, round<<32|uint64(caller)))
		group.Go(func() error {
			for ctx.Err() == nil {
				began := time.Now()
				if s.rate > 0 {
					due := start.Add(time.Duration(float64(scheduled.Add(1)) / s.rate * float64(time.Second)))
					time.Sleep(due.Sub(began))
					began = due
				}
				if began.Sub(start) > length {
					return nil
				}
				if err := t.step(caller, random); err != nil {
					return err
				}
				latencies[caller] = append(latencies[caller], time.Since(began))
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	all := slices.Concat(latencies...)
	if err == nil && t.drain != nil {
		err = t.drain(len(all))
	}
	if err != nil {
		return result{}, fmt.Errorf("%s: %w", t.name, err)
	}
	elapsed := time.Since(start)
	slices.Sort(all)
	r := result{float64(len(all)) / elapsed.Seconds(), all[len(all)/2], all[len(all)*99/100]}
	if round > 0 {
		progress("  %-28s %7.0f/s  p50 %9s  p99 %9s  server CPU %s a step", t.name, r.perSecond, milliseconds(r.p50), milliseconds(r.p99), (t.cpu()-cpu)/time.Duration(len(all)))
	}
	return r, nil
}

// each does n numbered pieces of set-up work, many at a time.
func (b *session) each(n, workers int, do func(worker, i int) error) error {
	group, ctx := errgroup.WithContext(b.ctx)
	var next atomic.Int64
	for worker := range workers {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := cmp.Or(ctx.Err(), do(worker, i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
