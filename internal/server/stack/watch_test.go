package stack_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func TestMetricsCountDecisionsAndHoldWhatTheAlertsUse(t *testing.T) {
	d := up(t, stack.Config{Monitor: "127.0.0.1:0"})
	call := d.order(client.Uses(1))
	d.expect(call, writv1.ReasonOK)
	d.expect(call, writv1.ReasonExhausted)
	_, metrics := get(d.MonitorURL + "/metrics")
	wanted := regexp.MustCompile(`writ_\w+`).FindAllString(string(must(os.ReadFile("../../../deploy/helm/writ/alerts.yaml"))), -1)
	for _, want := range append(wanted,
		`writ_decisions_total{decision="allow",reason="ok"} 1`, `writ_decisions_total{decision="deny",reason="exhausted"} 1`,
		`writ_requests_total{code="ok",op="verify",service="verifier"} 2`, "writ_batch_checks_count 2", "writ_pending_approvals 0", "writ_journal_batches",
	) {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestADrainingServerIsNotReadyAndStillAnswers(t *testing.T) {
	d := up(t, stack.Config{Monitor: "127.0.0.1:0", Drain: 3 * time.Second})
	call := d.order(nil)
	if status, body := get(d.MonitorURL + "/readyz"); status != http.StatusOK {
		t.Fatal(status, body)
	}
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(d.Close)
	eventually(t, "it is not ready", func() bool {
		status, _ := get(d.MonitorURL + "/readyz")
		return status == http.StatusServiceUnavailable
	})
	if status, _ := get(d.MonitorURL + "/healthz"); status != http.StatusOK {
		t.Error("it is not healthy")
	}
	d.expect(call, writv1.ReasonOK)
}

func TestATraceCrossesTheBusWithoutArguments(t *testing.T) {
	var mu sync.Mutex
	spans, exported := map[string]*tracev1.Span{}, ""
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, export := must(io.ReadAll(r.Body)), &collector.ExportTraceServiceRequest{}
		mu.Lock()
		defer mu.Unlock()
		exported += string(body)
		if proto.Unmarshal(body, export) == nil {
			for _, span := range export.ResourceSpans[0].ScopeSpans[0].Spans {
				spans[span.Name] = span
			}
		}
	}))
	defer sink.Close()
	d := up(t, stack.Config{Traces: sink.URL + "/v1/traces"})
	call, caller := d.order(client.Uses(1)), trace.SpanID{2}
	ctx := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: caller, TraceFlags: trace.FlagsSampled}))
	must(client.Do(ctx, d.admin, api.Verify, call))
	d.Close()

	parent := caller[:]
	for _, name := range []string{"gateway verify", "verifier verify", "issuer issuer.commit_claims"} {
		if string(spans[name].GetParentSpanId()) != string(parent) {
			t.Fatalf("%s does not follow the span before it: %v", name, spans)
		}
		parent = spans[name].SpanId
	}
	attributes := map[string]string{}
	for _, pair := range spans["verifier verify"].Attributes {
		attributes[pair.Key] = pair.Value.GetStringValue()
	}
	if attributes["writ.cap_id"] != string(call.CapID) || attributes["writ.action"] != "orders.read" || attributes["writ.reason"] != "ok" {
		t.Errorf("the attributes are %v", attributes)
	}
	if strings.Contains(exported, "private-9821") || strings.Contains(exported, call.CapToken.Reveal()) || spans["issuer ticket.issue"] != nil {
		t.Error("an argument, a token or a request that nobody sampled was exported")
	}
}
