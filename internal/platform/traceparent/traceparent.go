// Package traceparent carries a W3C trace context in the headers of HTTP and NATS.
package traceparent

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is an http.Header or a nats.Header.
type Header interface {
	Get(key string) string
	Set(key, value string)
}

type carrier struct{ Header }

func (carrier) Keys() []string { return nil }

// From adds the header's trace to a context.
func From(ctx context.Context, header Header) context.Context {
	return propagation.TraceContext{}.Extract(ctx, carrier{header})
}

// Add gives the header with the context's trace in it. It leaves a nil header nil if there is no trace.
func Add[H interface {
	~map[string][]string
	Header
}](ctx context.Context, header H) H {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return header
	}
	if header == nil {
		header = H{}
	}
	propagation.TraceContext{}.Inject(ctx, carrier{header})
	return header
}
