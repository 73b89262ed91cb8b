package audit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/writ/writ/internal/domain/webhook"
	"github.com/writ/writ/internal/platform/egress"
	"github.com/writ/writ/proto/writv1"
)

const (
	// receiverPatience is how long a receiver has to answer.
	receiverPatience = 10 * time.Second
	// maxRetryAfter bounds the pause that a receiver may ask for.
	maxRetryAfter = 10 * time.Minute
	// maxAnswerBytes is how much of an answer is read and thrown away, so that its connection can be used again.
	maxAnswerBytes = 64 << 10
)

// receiver is the far end of a webhook.
type receiver struct {
	settings *writv1.WebhookRecord
	client   *egress.Client
}

func newReceiver(settings *writv1.WebhookRecord) receiver {
	return receiver{settings, egress.New(reachOf(settings), receiverPatience)}
}

func reachOf(settings *writv1.WebhookRecord) egress.Reach {
	if settings.Internal {
		return egress.Internal
	}
	return egress.Public
}

// answer is the result of one attempt. Its error holds nothing of the URL, and no text from the receiver.
type answer struct {
	status     int
	retryAfter time.Duration
	err        error
}

func (r receiver) post(ctx context.Context, message webhook.Message) answer {
	request, err := r.request(ctx, message)
	if err != nil {
		return answer{err: err}
	}
	response, err := r.client.Do(request)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes)

	a := answer{status: response.StatusCode}
	switch a.status / 100 {
	case 2:
	case 3:
		a.err = fmt.Errorf("the receiver answered %d, and redirects are not followed", a.status)
	default:
		a.err = fmt.Errorf("the receiver answered %d", a.status)
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil {
		a.retryAfter = min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	return a
}

func (r receiver) request(ctx context.Context, message webhook.Message) (*http.Request, error) {
	body, err := message.Body(r.settings.Format)
	if err != nil {
		return nil, err
	}
	headers, err := webhook.Headers(r.settings.Secret, message.Event.EventID, time.Now(), body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.settings.URL.Reveal(), bytes.NewReader(body))
	if err != nil {
		return nil, egress.ErrURL // Its own error quotes the URL.
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "writ")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	return request, nil
}
