package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/writ/writ/faults/cluster"
	"github.com/writ/writ/faults/load"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/server/provision"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// roll restarts processes one at a time, as an upgrade does.
func (s session) roll(ctx context.Context, processes []*cluster.Process) error {
	for _, process := range processes {
		before := s.load.Failed.Load()
		if err := process.Stop(); err != nil {
			return fmt.Errorf("stopping %s: %w", process.Name, err)
		}
		if err := errors.Join(pause(ctx, 300*time.Millisecond), process.Start(ctx), pause(ctx, time.Second)); err != nil {
			return err
		}
		if _, err := s.load.AwaitService(ctx, recoveryPatience); err != nil {
			return err
		}
		fmt.Printf("restarted %s: %d requests unanswered\n", process.Name, s.load.Failed.Load()-before)
	}
	return nil
}

// rolling fails if restarting the services costs a single request. It only reports what restarting NATS costs.
func (o options) rolling(ctx context.Context) error {
	return o.withCluster(ctx, func(c *cluster.Cluster) error {
		at, err := c.Balanced()
		if err != nil {
			return err
		}
		return o.checked(ctx, at, func(l *load.Load) error {
			s := session{c, l}
			// A request that was lost shows only when its caller gives up.
			if err := errors.Join(s.roll(ctx, c.ServiceProcesses()), pause(ctx, 8*time.Second)); err != nil {
				return err
			}
			fmt.Printf("every service was restarted: %d requests answered, %d not\n", l.Answered.Load(), l.Failed.Load())
			if l.Failed.Load() > 0 {
				return errors.New("the rolling restart cost requests")
			}
			return s.roll(ctx, c.NATS)
		})
	})
}

// rotation replaces the bus secret under load, and then the admin token, in the steps of docs/operations.md.
func (o options) rotation(ctx context.Context) error {
	return o.withCluster(ctx, func(c *cluster.Cluster) error {
		path := c.File(provision.BusSecretFile)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		old, fresh := strings.TrimSpace(string(text)), string(bus.NewSecret())
		write := func(secrets ...string) error { return os.WriteFile(path, []byte(strings.Join(secrets, "\n")), 0o600) }
		if err := o.checked(ctx, c.Entrance, func(l *load.Load) error {
			s := session{c, l}
			for i, secrets := range [][]string{{old, fresh}, {fresh, old}, {fresh}} {
				fmt.Println("step", i+1)
				if err := errors.Join(write(secrets...), c.Init(ctx), s.roll(ctx, c.NATS)); err != nil {
					return err
				}
				if len(secrets) > 1 {
					if err := s.roll(ctx, c.ServiceProcesses()); err != nil {
						return err
					}
				}
			}
			return nil
		}); err != nil {
			return err
		}
		if err := write(old); err != nil {
			return err
		}
		if b, err := c.Bus(); err == nil {
			b.Close()
			return errors.New("the old bus secret still works")
		}
		fmt.Println("the old bus secret is refused")
		return errors.Join(write(fresh), replaceAdminToken(ctx, c))
	})
}

func replaceAdminToken(ctx context.Context, c *cluster.Cluster) error {
	use := func(admin *client.Client) error {
		_, err := client.Do(ctx, admin, api.CredentialList, &writv1.Empty{})
		return err
	}
	old, err := client.Connect(c.NATSURLs[0], c.AdminToken, client.WithTLS(c.TLS))
	if err != nil {
		return err
	}
	defer old.Close()
	err = errors.Join(use(old), os.Remove(c.File(provision.AdminTokenFile)), c.Init(ctx))
	for _, issuer := range c.Services[stack.Issuer] {
		err = errors.Join(err, issuer.Stop(), issuer.Start(ctx))
	}
	if err != nil {
		return err
	}
	start := time.Now()
	for ; !errors.Is(use(old), writv1.Unauthenticated); time.Sleep(250 * time.Millisecond) {
		if time.Since(start) > recoveryPatience {
			return errors.New("a connection with the old admin token still works")
		}
	}
	fmt.Printf("the old admin token's connection was refused within %.0f s\n", time.Since(start).Seconds())
	fresh, err := client.Connect(c.NATSURLs[0], c.AdminToken, client.WithTLS(c.TLS))
	if err != nil {
		return err
	}
	defer fresh.Close()
	return use(fresh)
}
