package broker_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bus"
)

func TestAFailedWriteIsReported(t *testing.T) {
	dir := t.TempDir()
	server, err := broker.Start(dir, "127.0.0.1:0", zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	b, err := bus.Connect(server.BusConfig(), "test")
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if _, err := b.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"}); err != nil {
		t.Fatal(err)
	}
	// The stream's next file cannot be made.
	if err := os.MkdirAll(filepath.Join(dir, "jetstream", string(bus.ServicesAccount), "streams", "s", "msgs", "2.blk"), 0o700); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 4 {
		if err := b.Services.Publish("s", make([]byte, 5<<20)); err != nil {
			t.Fatal(err)
		}
	}
	select {
	case err := <-server.Failed():
		if !strings.Contains(err.Error(), "2.blk") {
			t.Errorf("the report does not name the file: %v", err)
		}
	case <-ctx.Done():
		t.Fatal("the failure was not reported")
	}
}

func TestTheDiskThatWasFreeAtTheStartIsNoLimit(t *testing.T) {
	server, err := broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	b, err := bus.Connect(server.BusConfig(), "test")
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	// A server refuses to set aside more than it would ever store.
	if _, err := b.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s", MaxBytes: 1 << 55}); err != nil {
		t.Error(err)
	}
}
