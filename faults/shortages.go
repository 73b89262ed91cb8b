package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/writ/writ/faults/cluster"
	"github.com/writ/writ/faults/load"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// auditor stops the audit service until the journal is full. Checks must then be refused, and revoking must work.
func (o options) auditor(ctx context.Context) error {
	return o.underLoad(ctx, func(ctx context.Context, s session) error {
		ticket, err := load.Issue(ctx, s.load.Apps[0], nil)
		for _, process := range s.Services[stack.Audit] {
			err = errors.Join(err, process.Stop())
		}
		for start := time.Now(); !errors.Is(err, writv1.Overloaded); time.Sleep(20 * time.Millisecond) {
			if err != nil || time.Since(start) > recoveryPatience {
				return errors.Join(errors.New("checks were not refused as overloaded"), err)
			}
			_, err = client.Do(ctx, s.load.Hosts[0], api.Verify, load.Payment(ticket, 1))
		}
		fmt.Println("with the journal full:", err)
		if _, err := client.Do(ctx, s.load.Apps[0], api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: ticket.CapID}); err != nil {
			return fmt.Errorf("revoking while the journal is full: %w", err)
		}
		if err := errors.Join(pause(ctx, 5*time.Second), s.Services[stack.Audit][0].Start(ctx)); err != nil {
			return err
		}
		waited, err := s.load.AwaitService(ctx, recoveryPatience)
		fmt.Printf("revoking worked; service was back %.1f s after an auditor was\n", waited.Seconds())
		return errors.Join(err, s.Services[stack.Audit][1].Start(ctx))
	}, "--max-backlog", "500")
}

// largestDisk keeps the trial from filling a file system that anything else needs.
const largestDisk = 256 << 20

// disk fills the file system under "writ up", and frees it again.
func (o options) disk(ctx context.Context) error {
	var stat syscall.Statfs_t
	if len(o.command) != 1 || syscall.Statfs(o.command[0], &stat) != nil || stat.Blocks*uint64(stat.Bsize) > largestDisk {
		return fmt.Errorf("name a folder on a file system of its own, of at most %d MiB", largestDisk>>20)
	}
	small, err := os.MkdirTemp(o.command[0], "writ-")
	if err == nil {
		small, err = filepath.Abs(small)
	}
	if err != nil {
		return err
	}
	defer os.RemoveAll(small)
	return o.inFolder(ctx, func(dir string, programs cluster.Programs) error {
		writ, at, err := cluster.StartSingle(ctx, dir, filepath.Join(small, "data"), programs)
		defer writ.Kill()
		if err != nil {
			return err
		}
		return o.checked(ctx, at, func(l *load.Load) error {
			ballast := filepath.Join(small, "ballast")
			if err := errors.Join(pause(ctx, 3*time.Second), os.WriteFile(ballast, make([]byte, largestDisk), 0o600)); !errors.Is(err, syscall.ENOSPC) {
				return errors.Join(errors.New("the disk did not fill"), err)
			}
			err := pause(ctx, 15*time.Second)
			fmt.Printf("with the disk full: %d requests unanswered; a probe gets: %v\n", l.Failed.Load(), l.Probe(ctx))
			if err = errors.Join(err, os.Remove(ballast)); err != nil {
				return err
			}
			if died := writ.Died(); died != nil {
				lines := strings.Split(strings.TrimSpace(died.Error()), "\n")
				fmt.Println("it stopped, and is started again as a supervisor would:", lines[len(lines)-1])
				if err := writ.Start(ctx); err != nil {
					return err
				}
			}
			waited, err := l.AwaitService(ctx, recoveryPatience)
			fmt.Printf("service was back %.1f s after there was room\n", waited.Seconds())
			return errors.Join(err, pause(ctx, 3*time.Second))
		})
	})
}
