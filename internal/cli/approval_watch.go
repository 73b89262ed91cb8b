package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/review"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

const watchInterval = 500 * time.Millisecond

func (a *app) approvalWatch() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch", Short: "Show each approval as it comes, and take a person's answer",
		Long: `Show each approval that a person may decide, in full, and take their answer. It runs until Ctrl-C or Ctrl-D.

An answer names the approval by its last four characters, so that nothing typed ahead can approve a call unseen.
A ⍈ is no part of the text: it keeps right-to-left words from reordering the numbers and fields beside them.
Without --as, on a local server, the person is you, under your login name.
With --json it prints each approval on one line and asks nothing.` + roles(api.ApprovalApprove.Spec),
		Example: `  writ approval watch --as u12` + "\n" + `  writ approval watch --as kim --attributes '{"role":"manager"}'`,
	}
	who := a.personFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !cmd.Flags().Changed("as") && a.server == "" {
			if err := who.self(); err != nil {
				return err
			}
		}
		w := &watcher{app: a}
		if w.person, err = who.json(); err != nil {
			return err
		}
		if w.client, err = a.connect(); err != nil {
			return err
		}
		defer w.client.Close()
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		if !a.json {
			w.lines = a.readLines(ctx)
			fmt.Fprintf(a.stderr, "Waiting for approvals that %s may decide.\n", visible.Line(who.id))
		}
		if err := w.run(ctx); ctx.Err() == nil && !errors.Is(err, errNoMoreInput) {
			return err
		}
		return nil
	}
	return cmd
}

var errNoMoreInput = errors.New("standard input has ended")

func (a *app) readLines(ctx context.Context) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(a.stdin); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

type watcher struct {
	*app
	client *client.Client
	person writv1.JSON
	lines  <-chan string
	// shown holds the pending approvals that have been put to the person.
	shown map[writv1.ApprovalID]bool
}

func (w *watcher) run(ctx context.Context) error {
	for reached, lost := false, false; ; {
		err := w.sweep(ctx)
		switch {
		case err == nil:
			reached, lost = true, false
		case !reached || !passing(err) || ctx.Err() != nil:
			return err
		case !lost:
			lost = true
			fmt.Fprintln(w.stderr, "Trying again:", visible.Line(err.Error()))
		}
		select {
		case <-time.After(watchInterval):
		case _, open := <-w.lines:
			if !open {
				return errNoMoreInput
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// sweep puts each approval that is new to the person.
func (w *watcher) sweep(ctx context.Context) error {
	pending := map[writv1.ApprovalID]bool{}
	for request := (&writv1.ApprovalListRequest{Approver: w.person}); ; {
		page, err := client.Do(ctx, w.client, api.ApprovalList, request)
		if err != nil {
			return err
		}
		for _, listed := range page.Approvals {
			pending[listed.ApprovalID] = true
			if !w.shown[listed.ApprovalID] {
				if err := w.put(ctx, listed.ApprovalID); err != nil {
					return err
				}
			}
		}
		request.Cursor = page.Cursor
		if page.Cursor == "" {
			w.shown = pending
			return nil
		}
	}
}

func (w *watcher) put(ctx context.Context, id writv1.ApprovalID) error {
	approval, err := client.Do(ctx, w.client, api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: id, Approver: w.person})
	switch {
	case errors.Is(err, writv1.Forbidden): // The policy has changed since the list.
		return nil
	case err != nil || approval.State != writv1.ApprovalPending:
		return err
	case w.json:
		return w.report(approval)
	}
	if slices.Contains(approval.ApprovedBy, review.PersonOf(w.person).ID) {
		return nil
	}
	if err := w.print(approvalText(approval, w.history(ctx, id), writv1.Now())); err != nil {
		return err
	}
	outcome, err := w.ask(ctx, approval)
	if err != nil {
		return err
	}
	return w.print(outcome)
}

// history is nil if the log cannot be read, which the findings then say.
func (w *watcher) history(ctx context.Context, id writv1.ApprovalID) *writv1.ApprovalHistory {
	history, _ := client.Do(ctx, w.client, api.ApprovalHistory, &writv1.ApprovalHistoryRequest{ApprovalID: id})
	return history
}

// outcome says what became of an approval, or only its gist if it cannot be read again.
func (w *watcher) outcome(ctx context.Context, id writv1.ApprovalID, gist string) string {
	approval, err := client.Do(ctx, w.client, api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: id})
	if err != nil {
		return gist
	}
	return gist + "\n" + outcomeText(approval)
}

// ask returns once the person has answered, or the approval has been decided elsewhere.
func (w *watcher) ask(ctx context.Context, approval *writv1.Approval) (string, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	elsewhere := make(chan writv1.ApprovalState, 1)
	go func() {
		if state, err := w.client.WaitApproval(ctx, approval.ApprovalID); err == nil {
			elsewhere <- state
		}
	}()
	answers := answersText(approval)
	if w.alwaysOffer(ctx, approval) != nil {
		answers += alwaysText(approval)
	}
	for {
		fmt.Fprint(w.stdout, answers, "> ")
		select {
		case state := <-elsewhere:
			return w.outcome(ctx, approval.ApprovalID, fmt.Sprintf("\nIt is now %s, without an answer from here.", state)), nil
		case <-ctx.Done():
			return "", ctx.Err()
		case line, open := <-w.lines:
			if !open {
				return "", errNoMoreInput
			}
			var outcome string
			var err error
			if isAlways(approval, line) {
				outcome, err = w.always(ctx, approval)
			} else {
				outcome, err = w.answer(ctx, approval, line)
			}
			if err == nil {
				return outcome, nil
			}
			fmt.Fprintln(w.stdout, visible.InOrder(visible.Line(writv1.AsFailure(err).Message)))
		}
	}
}

func (w *watcher) answer(ctx context.Context, shown *writv1.Approval, line string) (string, error) {
	id, words := shown.ApprovalID, strings.Fields(strings.ToLower(line))
	named := len(words) > 1 && words[1] == shortName(id)
	approve := &writv1.ApprovalApproveRequest{ApprovalID: id, Approver: w.person, Revision: shown.Revision}
	switch {
	case len(words) == 1 && words[0] == "skip":
		return "Skipped. It is still pending.", nil
	case named && words[0] == "reject":
		if err := w.client.RejectBecause(ctx, id, w.person, strings.Join(strings.Fields(line)[2:], " ")); err != nil {
			return "", err
		}
		return w.outcome(ctx, id, "Rejected."), nil
	case named && len(words) == 4 && words[0] == "approve":
		var err error
		approve.More = &writv1.More{}
		if approve.More.Uses, err = strconv.ParseInt(words[2], 10, 64); err != nil {
			return "", errors.New("the number of further calls must be a whole number")
		}
		if err := approve.More.TTL.UnmarshalText([]byte(words[3])); err != nil {
			return "", err
		}
	case !named || len(words) != 2 || words[0] != "approve":
		return "", errors.New("that is not one of the answers")
	}
	if _, err := client.Do(ctx, w.client, api.ApprovalApprove, approve); err != nil {
		return "", err
	}
	return w.outcome(ctx, id, "Approved."), nil
}
