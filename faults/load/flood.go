package load

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/writ/writ/internal/platform/pack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Timings are how long answers took.
type Timings []time.Duration

// At gives a quantile, or 0 if there were no answers.
func (t Timings) At(quantile float64) time.Duration {
	if len(t) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(t))[int(quantile*float64(len(t)-1))]
}

func (t Timings) String() string {
	return fmt.Sprintf("%d, median %.1f ms, p99 %.1f ms", len(t), 1000*t.At(.5).Seconds(), 1000*t.At(.99).Seconds())
}

// Steady has some callers each repeat a check as soon as it is answered. Any failure ends it.
func (c *Callers) Steady(ctx context.Context, request *writv1.VerifyRequest, callers int, lasting time.Duration) (Timings, error) {
	var group errgroup.Group
	each, end := make([]Timings, callers), time.Now().Add(lasting)
	for i := range each {
		group.Go(func() error {
			for began := time.Now(); began.Before(end); began = time.Now() {
				if _, err := client.Do(ctx, c.Hosts[0], api.Verify, request); err != nil {
					return err
				}
				each[i] = append(each[i], time.Since(began))
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(each...), err
}

// Flooded is what became of a flood.
type Flooded struct {
	Sent int
	// Answers is by failure code; decisions are under the empty one.
	Answers map[writv1.Code]Timings
}

func codesOf(answer *nats.Msg, together int) []writv1.Code {
	whole := writv1.Code(answer.Header.Get(api.HeaderError))
	codes := slices.Repeat([]writv1.Code{whole}, together)
	var replies writv1.Pack
	if together > 1 && whole == "" && writv1.DecodeBinary(answer.Data, &replies) == nil {
		for _, i := range replies.Failed {
			codes[i] = writv1.AsFailure(api.DecodeFailure(replies.Bodies[i])).Code
		}
	}
	return codes
}

// Flood sends a check at a fixed rate, whatever the answers, and then waits for as long as a caller would.
// Each message holds so many checks: one from a stock client, and a full pack from a Go client at such a rate.
func (c *Callers) Flood(ctx context.Context, request *writv1.VerifyRequest, rate, together int, lasting time.Duration) (Flooded, error) {
	host, start := c.Hosts[0], time.Now()
	inbox, result, answered := api.InboxPrefix(host.Caller())+".flood.", Flooded{Answers: map[writv1.Code]Timings{}}, 0
	var mu sync.Mutex
	sub, err := host.NATS().Subscribe(inbox+"*", func(answer *nats.Msg) {
		sent, _ := strconv.ParseInt(strings.TrimPrefix(answer.Subject, inbox), 10, 64)
		took, codes := time.Since(start)-time.Duration(sent), codesOf(answer, together)
		mu.Lock()
		defer mu.Unlock()
		for _, code := range codes {
			result.Answers[code], answered = append(result.Answers[code], took), answered+1
		}
	})
	if err != nil {
		return result, err
	}
	message := &nats.Msg{Subject: api.OpSubject(host.Caller(), api.Verify.Name)}
	message.Data, err = api.JSON.Encode(request)
	if together > 1 {
		pack.Fill(message, slices.Repeat([][]byte{message.Data}, together))
	}
	for err == nil && ctx.Err() == nil && time.Since(start) < lasting {
		if result.Sent >= int(time.Since(start).Seconds()*float64(rate)) {
			time.Sleep(time.Millisecond)
			continue
		}
		message.Reply = inbox + strconv.FormatInt(int64(time.Since(start)), 10)
		err = host.NATS().PublishMsg(message)
		result.Sent += together
	}
	for end, done := time.Now().Add(7*time.Second), false; !done && time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		mu.Lock()
		done = answered == result.Sent
		mu.Unlock()
	}
	_ = sub.Unsubscribe() // It fails only if the connection is closed.
	mu.Lock()
	defer mu.Unlock()
	kept := result
	result.Answers = map[writv1.Code]Timings{} // For an answer that is being delivered.
	return kept, err
}
