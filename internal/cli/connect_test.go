package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/server/stack"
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
		(&app{stderr: &stderr}).catchUp(t.Context(), stuck)
		if !strings.Contains(stderr.String(), "the audit log is behind") {
			t.Errorf("it said %q", &stderr)
		}
	})
}

func TestACommandWaitsForAServerThatIsStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, connected := filepath.Join(t.TempDir(), "data"), make(chan error, 1)
		go func() {
			c, err := (&app{data: data, scope: "default/dev"}).connect()
			if err == nil {
				c.Close()
			}
			connected <- err
		}()
		time.Sleep(startPatience / 2)
		synctest.Wait()
		unlock, err := stack.Lock(data)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		if err := errors.Join(
			os.WriteFile(filepath.Join(data, stack.TokenFile), []byte(writv1.NewRootToken().Reveal()), 0o600),
			os.WriteFile(filepath.Join(data, stack.AddressFile), []byte(`{"http": "http://127.0.0.1:7420"}`), 0o600),
			<-connected,
		); err != nil {
			t.Error(err)
		}
	})
}
