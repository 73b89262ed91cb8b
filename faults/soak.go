package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

const soakSamples = 30

// soak runs the load without faults, and fails if a service's memory goes on growing once its caches are full.
// Tickets live for two minutes, so it should last at least ten.
func (o options) soak(ctx context.Context) error {
	var growth error
	err := o.underLoad(ctx, func(ctx context.Context, s session) error {
		processes := s.Processes()
		samples := make([][]int64, len(processes))
		for range soakSamples {
			if err := pause(ctx, o.duration/soakSamples); err != nil {
				return err
			}
			for i, process := range processes {
				samples[i] = append(samples[i], process.Resident()>>20)
			}
		}
		for i, process := range processes {
			const third = soakSamples / 3
			first, middle, last := slices.Max(samples[i][:third]), slices.Max(samples[i][third:2*third]), slices.Max(samples[i][2*third:])
			fmt.Printf("%-11s peak MiB in each third: %4d %4d %4d\n", process.Name, first, middle, last)
			if !slices.Contains(s.NATS, process) && last > middle+middle/5+8 {
				growth = errors.Join(growth, fmt.Errorf("%s grew from %d to %d MiB", process.Name, middle, last))
			}
		}
		return nil
	})
	return errors.Join(err, growth)
}
