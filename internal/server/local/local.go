// Package local finds the writ of a data folder, or starts one that stops when no MCP proxy or hook has a use for it.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/platform/process"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/proto/writv1"
)

// Each user holds the lease file shared, and a writ that was started here stops only while it holds it alone. So
// nobody can find a writ that is about to stop, and a killed process's lease ends with it.
const (
	leaseFile = "mcp.lease"
	startFile = "mcp.start"
	// scopesDir has a file for each scope, which its proxies hold shared. Its modification time is the end of any KeepFor.
	scopesDir = "mcp.scopes"
	// LogFile is where a writ that was started here reports.
	LogFile = "mcp.log"
)

const (
	poll          = 20 * time.Millisecond
	startPatience = time.Minute
	// linger lets a client restart its proxies without restarting writ.
	linger = 5 * time.Second
)

// Lease is a process's hold on the writ of a data folder.
type Lease struct {
	Data string
	// Command runs Host in a process of its own.
	Command []string
	Scope   writv1.Scope

	lease, presence *flock.Flock
}

func acquire(ctx context.Context, try func(context.Context, time.Duration) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if _, err := try(ctx, poll); err != nil {
		return writv1.Unavailable.Errorf("waiting for another writ to start or stop: %v", err)
	}
	return nil
}

// Close ends the lease.
func (l *Lease) Close() {
	if l.lease != nil {
		_, _ = l.lease.Close(), l.presence.Close()
	}
}

// KeepFor makes the writ outlast a lease that Ensure has begun, for a process that ends and will soon be back.
func (l *Lease) KeepFor(d time.Duration) error {
	return os.Chtimes(l.presence.Path(), time.Time{}, time.Now().Add(d))
}

func isKept(entry os.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.ModTime().After(time.Now())
}

func anyKept(data string) bool {
	entries, _ := os.ReadDir(filepath.Join(data, scopesDir))
	return slices.ContainsFunc(entries, isKept)
}

// RunningScopes lists the scopes of the proxies and hooks that are using a data folder now.
func RunningScopes(data string) (scopes []string) {
	entries, _ := os.ReadDir(filepath.Join(data, scopesDir)) // No proxy has run here.
	for _, entry := range entries {
		presence := flock.New(filepath.Join(data, scopesDir, entry.Name()))
		if free, err := presence.TryLock(); err == nil && !free || isKept(entry) {
			scopes = append(scopes, strings.Replace(entry.Name(), ".", "/", 1))
		}
		_ = presence.Close()
	}
	return scopes
}

// Ensure starts a writ on the folder if there is none. One that was started here then runs until Close at least.
func (l *Lease) Ensure(ctx context.Context) error {
	if l.Data == "" {
		return errors.New("no data folder: give one with --data")
	}
	if _, err := writv1.ParseScope(string(l.Scope)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(l.Data, scopesDir), 0o700); err != nil {
		return err
	}
	l.lease = cmp.Or(l.lease, flock.New(filepath.Join(l.Data, leaseFile)))
	l.presence = cmp.Or(l.presence, flock.New(filepath.Join(l.Data, scopesDir, l.Scope.Subject())))
	if err := cmp.Or(acquire(ctx, l.lease.TryRLockContext), acquire(ctx, l.presence.TryRLockContext)); err != nil {
		return err
	}
	starting := flock.New(filepath.Join(l.Data, startFile))
	defer starting.Close()
	if err := acquire(ctx, starting.TryLockContext); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var exited chan error
	for {
		_, _, err := stack.Find(l.Data)
		if !errors.Is(err, stack.ErrNotRunning) {
			return err
		}
		if exited == nil {
			exited = make(chan error, 1)
			if err := l.spawn(exited); err != nil {
				return err
			}
		}
		pause := poll
		select {
		case err := <-exited:
			if err != nil {
				log, _ := os.ReadFile(filepath.Join(l.Data, LogFile))
				return writv1.Unavailable.Errorf("writ did not start on %s (%v): %.2000s", l.Data, err, strings.TrimSpace(string(log)))
			}
			exited, pause = nil, 10*poll // Another writ held the folder, and is starting or stopping.
		case <-ctx.Done():
			return writv1.Unavailable.Errorf("writ did not start on %s: %v", l.Data, ctx.Err())
		default:
		}
		time.Sleep(pause)
	}
}

func (l *Lease) spawn(exited chan<- error) error {
	log, err := os.OpenFile(filepath.Join(l.Data, LogFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(l.Command[0], l.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = l.Data, mcplink.WithoutWrit(os.Environ()), log
	process.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting writ: %w", err)
	}
	go func() { exited <- cmd.Wait() }()
	return nil
}

// Host runs a writ until nobody has held a lease for a while. If another has the folder, it does nothing.
func Host(ctx context.Context, config stack.Config) error {
	lease := flock.New(filepath.Join(config.Data, leaseFile))
	defer lease.Close()
	server, err := stack.Start(ctx, config)
	if errors.Is(err, stack.ErrInUse) {
		return nil
	} else if err != nil {
		return err
	}
	defer server.Close()
	if err := server.Announce(); err != nil {
		return err
	}
	for used := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(linger / 10):
		}
		switch idle, err := lease.TryLock(); {
		case err != nil: // The folder has been removed.
			return err
		case !idle:
			used = time.Now()
		case time.Since(used) > linger && !anyKept(config.Data):
			return nil
		default:
			_ = lease.Unlock()
		}
	}
}
