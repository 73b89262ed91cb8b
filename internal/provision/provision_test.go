package provision

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

func TestOnlyWhatIsMissingIsMade(t *testing.T) {
	dir, plan := t.TempDir(), Plan{NATS: []string{"a.example", "b.example:7000", "::1"}}
	write := func(want ...string) {
		t.Helper()
		if written, err := Write(dir, plan); err != nil || !slices.Equal(written, want) {
			t.Fatalf("wrote %v (%v), want %v", written, err, want)
		}
	}
	if _, err := Write(dir, plan); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	options, err := server.ProcessConfigFile(NATSConfigFile)
	if err != nil || !options.SyncAlways || options.TLSConfig == nil || options.Cluster.TLSConfig == nil || options.Routes[2].Host != "[::1]:6222" {
		t.Fatalf("NATS reads the configuration as %+v (%v)", options, err)
	}
	write()
	_ = os.Remove("writ.pem")
	write("writ.key", "writ.pem")
	_ = os.Remove(BusSecretFile)
	write(BusSecretFile, NATSConfigFile)

	config, _ := os.ReadFile(NATSConfigFile)
	secret, _ := os.ReadFile(BusSecretFile)
	if strings.Contains(string(config), strings.TrimSpace(string(secret))) {
		t.Error("the configuration holds the secret")
	}
	plan.Writ = []string{"new.example"}
	if _, err := Write(dir, plan); err == nil || !strings.Contains(err.Error(), "writ.pem") {
		t.Errorf("a certificate that lacks a name gave %v", err)
	}
}

func TestABadPlanWritesNothing(t *testing.T) {
	for _, servers := range [][]string{{"a", "b"}, {"a", "b", ""}, {"a", "b", "c\"]\nport: 1"}, {"a", "b", "c:x"}} {
		dir := filepath.Join(t.TempDir(), "keys")
		_, err := Write(dir, Plan{NATS: servers})
		if _, missing := os.Stat(dir); err == nil || missing == nil {
			t.Errorf("%q gave %v", servers, err)
		}
	}
}
