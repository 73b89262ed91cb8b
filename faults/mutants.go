package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/writ/writ/faults/cluster"
	"github.com/writ/writ/faults/history"
)

// mutant is writ without one protection, and the faults under which that should show.
type mutant struct {
	without string
	breaks  history.Promise
	faults  string
	patches []cluster.Patch
}

var mutants = []mutant{
	{"the fence", history.Revocation, "(pause|cut off) verifier", []cluster.Patch{
		{File: "internal/platform/invalidation/follower.go", Old: "func (f *Follower) Fence() error {", New: "func (f *Follower) Fence() error {\n\treturn nil"},
	}},
	// A spend is conditional because its transaction fails, or waits, if another issuer is changing what it reads.
	{"the conditional spend", history.Counting, "pause issuer", []cluster.Patch{
		{File: "internal/platform/sqldb/open.go", Old: "ISOLATION LEVEL SERIALIZABLE", New: "ISOLATION LEVEL READ COMMITTED"},
		{File: "internal/platform/sqldb/tx.go", Old: "IN EXCLUSIVE MODE", New: "IN ACCESS SHARE MODE"},
	}},
	{"the spending of an approval", history.Approval, "pause issuer", []cluster.Patch{
		{File: "services/issuer/commit.go", Old: "append(slices.Clip(account.Records), approved.Leaf())", New: "slices.Clip(account.Records)"},
	}},
	{"the log's test for a batch that it already has", history.Record, "kill (issuer|audit)", []cluster.Patch{
		{File: "services/audit/writer.go", Old: "added > 0", New: "added >= 0"},
	}},
}

// mutants succeeds if the checker catches every one.
func (o options) mutants(ctx context.Context) error {
	for _, m := range mutants {
		fmt.Printf("\nWithout %s:\n", m.without)
		o.patches, o.only = m.patches, m.faults
		err := o.run(ctx)
		caught, ok := find(err, m.breaks)
		if !ok {
			return errors.Join(fmt.Errorf("the checker saw no broken %s promise without %s", m.breaks, m.without), err)
		}
		first, _, _ := strings.Cut(caught.Error(), "\n")
		fmt.Println("Caught:", first)
	}
	return nil
}

// find searches joined errors for a violation of one promise.
func find(err error, promise history.Promise) (history.Violation, bool) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			if violation, ok := find(part, promise); ok {
				return violation, true
			}
		}
	}
	violation, ok := errors.AsType[history.Violation](err)
	return violation, ok && violation.Promise == promise
}
