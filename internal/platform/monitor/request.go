package monitor

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ/writ/internal/platform/traceparent"
	"github.com/writ/writ/proto/writv1"
)

func (m *Monitor) export(ctx context.Context, config Config) error {
	if config.Traces == "" {
		return nil
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(config.Traces))
	if err != nil {
		return fmt.Errorf("exporting traces: %w", err)
	}
	m.traces = sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(exporter), sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(config.TraceRatio))),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", config.Name))))
	m.tracer = m.traces.Tracer("writ")
	return nil
}

// Request is one that is being served. A nil Request is one that nobody watches.
type Request struct {
	metrics *metrics
	service string
	op      writv1.OpName
	began   time.Time
	// span is nil without a collector.
	span trace.Span
}

// Begin goes on with the trace that the header names, or may begin one.
func (m *Monitor) Begin(service string, op writv1.OpName, header traceparent.Header) *Request {
	if m == nil {
		return nil
	}
	r := &Request{metrics: m.metrics, service: service, op: op, began: time.Now()}
	if m.tracer != nil {
		_, r.span = m.tracer.Start(traceparent.From(context.Background(), header), service+" "+string(op), trace.WithSpanKind(trace.SpanKindServer))
	}
	return r
}

func (r *Request) traced() bool { return r != nil && r.span != nil && r.span.IsRecording() }

// Context makes the calls that serve the request part of its trace.
func (r *Request) Context(ctx context.Context) context.Context {
	if r == nil || r.span == nil {
		return ctx
	}
	return trace.ContextWithSpan(ctx, r.span)
}

// Batch notes the size of a verifier's batch.
func (m *Monitor) Batch(size int) {
	if m != nil {
		m.metrics.batches.Observe(float64(size))
	}
}

// Together makes the calls that serve several requests join the trace of the first that is traced, to which the
// other traced ones get a link.
func (m *Monitor) Together(ctx context.Context, size int, request func(int) *Request) context.Context {
	if m == nil || m.tracer == nil {
		return ctx
	}
	first := request(0)
	for i := 1; i < size; i++ {
		if r := request(i); r.traced() && first.traced() {
			r.span.AddLink(trace.Link{SpanContext: first.span.SpanContext()})
		} else if r.traced() {
			first = r
		}
	}
	return first.Context(ctx)
}

// Decided notes a decision. The event is as the log keeps it, so its ticket's id is no token sent by mistake.
func (r *Request) Decided(event *writv1.Event, reply *writv1.VerifyReply) {
	if r == nil {
		return
	}
	r.metrics.decisions.WithLabelValues(string(reply.Decision), string(reply.Reason)).Inc()
	if r.traced() {
		r.span.SetAttributes(attribute.String("writ.cap_id", string(event.CapID)), attribute.String("writ.action", string(event.Action)),
			attribute.String("writ.reason", string(reply.Reason)), attribute.String("writ.decision_id", string(reply.DecisionID)))
	}
}

// End notes the answer. Only a failure's code is kept: its message can quote an argument.
func (r *Request) End(scope writv1.Scope, err error) {
	if r == nil {
		return
	}
	code := "ok"
	if err != nil {
		code = string(writv1.AsFailure(err).Code)
	}
	r.metrics.requests.WithLabelValues(r.service, string(r.op), code).Inc()
	r.metrics.latency.WithLabelValues(r.service, string(r.op)).Observe(time.Since(r.began).Seconds())
	if !r.traced() {
		return
	}
	if scope != "" {
		r.span.SetAttributes(attribute.String("writ.scope", string(scope)))
	}
	if err != nil {
		r.span.SetStatus(codes.Error, code)
	}
	r.span.End()
}
