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
	_ = os.Remove(PasswordFile)
	write(PasswordFile, PassFile)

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

func TestASecretIsRenewedWithoutTheAuthoritysKey(t *testing.T) {
	dir, plan := t.TempDir(), Plan{NATS: []string{"a", "b", "c"}}
	if _, err := Write(dir, plan); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	_, _ = os.Remove("ca.key"), os.Remove(BusSecretFile)
	if written, err := Write(dir, plan); err != nil || !slices.Equal(written, []string{BusSecretFile, NATSConfigFile}) {
		t.Fatalf("wrote %v (%v)", written, err)
	}
	_ = os.Remove("writ.pem")
	if written, err := Write(dir, plan); written != nil || err == nil || !strings.Contains(err.Error(), "put ca.key back") {
		t.Errorf("renewing a certificate wrote %v (%v)", written, err)
	}
}

func TestOnlyTheBusNeedsACertificateOfTheClustersAuthority(t *testing.T) {
	for name, accepted := range map[string]bool{Writ: true, Database: true, NATS: false} {
		dir, plan := t.TempDir(), Plan{NATS: []string{"a", "b", "c"}}
		other := &folder{dir: t.TempDir()}
		(&folder{dir: dir}).certificate(name, plan.NATS, other.certificate("corp", nil, nil))
		if written, err := Write(dir, plan); (err == nil) != accepted || slices.Contains(written, name+".pem") {
			t.Errorf("with one's own %s.pem it wrote %v (%v)", name, written, err)
		}
	}
}

func TestACertificateOfAReplacedAuthorityIsRefused(t *testing.T) {
	dir, plan := t.TempDir(), Plan{NATS: []string{"a", "b", "c"}}
	if _, err := Write(dir, plan); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	_, _ = os.Remove("ca.pem"), os.Remove("nats.pem")
	if _, err := Write(dir, plan); err == nil || !strings.Contains(err.Error(), "writ.pem") {
		t.Errorf("got %v", err)
	}
}
