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

// Flood sends a check at a fixed rate, whatever the answers, and then waits for as long as a caller would.
func (c *Callers) Flood(ctx context.Context, request *writv1.VerifyRequest, rate int, lasting time.Duration) (Flooded, error) {
	host, start := c.Hosts[0], time.Now()
	inbox, result, answered := api.InboxPrefix(host.Caller())+".flood.", Flooded{Answers: map[writv1.Code]Timings{}}, 0
	var mu sync.Mutex
	sub, err := host.NATS().Subscribe(inbox+"*", func(answer *nats.Msg) {
		sent, _ := strconv.ParseInt(strings.TrimPrefix(answer.Subject, inbox), 10, 64)
		code := writv1.Code(answer.Header.Get(api.HeaderError))
		mu.Lock()
		defer mu.Unlock()
		result.Answers[code], answered = append(result.Answers[code], time.Since(start)-time.Duration(sent)), answered+1
	})
	if err != nil {
		return result, err
	}
	body, err := api.JSON.Encode(request)
	subject := api.OpSubject(host.Caller(), api.Verify.Name)
	for err == nil && ctx.Err() == nil && time.Since(start) < lasting {
		if result.Sent >= int(time.Since(start).Seconds()*float64(rate)) {
			time.Sleep(time.Millisecond)
			continue
		}
		err = host.NATS().PublishRequest(subject, inbox+strconv.FormatInt(int64(time.Since(start)), 10), body)
		result.Sent++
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
