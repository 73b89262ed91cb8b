package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writ/writ/faults/cluster"
	"github.com/writ/writ/faults/load"
)

const failovers = 3

// failover crashes PostgreSQL under load and promotes its synchronous standby, back and forth. No service is restarted.
func (o options) failover(ctx context.Context) error {
	return o.withCluster(ctx, func(c *cluster.Cluster) error {
		if err := c.AddStandby(ctx); err != nil {
			return err
		}
		return o.checked(ctx, c.Entrance, func(l *load.Load) error {
			for range failovers {
				if err := errors.Join(pause(ctx, 4*time.Second), l.KeepCheckpoint(ctx)); err != nil {
					return err
				}
				failedBefore, crashed := l.Failed.Load(), time.Now()
				if err := c.FailOver(); err != nil {
					return err
				}
				promoting := time.Since(crashed)
				waited, err := l.AwaitService(ctx, recoveryPatience)
				fmt.Printf("promoted in %.1f s, and service was back %.1f s later; %d requests unanswered\n",
					promoting.Seconds(), waited.Seconds(), l.Failed.Load()-failedBefore)
				if err = errors.Join(err, c.Died(), c.Standby.Follow(c.Database)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
