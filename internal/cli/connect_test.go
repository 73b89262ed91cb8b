package cli

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func TestACommandSaysThatTheLogIsBehindAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := client.Over(func(ctx context.Context, _ *api.Spec, _, _ proto.Message) error {
			<-ctx.Done()
			return ctx.Err()
		}, writv1.Caller{}, slog.Default())
		var stderr strings.Builder
		if (&app{stderr: &stderr}).catchUp(t.Context(), stuck); !strings.Contains(stderr.String(), "the audit log is behind") {
			t.Errorf("it said %q", &stderr)
		}
	})
}
