package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"go.yaml.in/yaml/v4"

	"github.com/writ/writ/internal/server/provision"
)

func render(t *testing.T, values string, flags ...string) string {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("needs helm")
	}
	helm := exec.CommandContext(t.Context(), "helm", append([]string{"template", "writ", "helm/writ", "--set", "image=writ", "--values", "-"}, flags...)...)
	helm.Stdin = strings.NewReader(values)
	manifests, err := helm.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, manifests)
	}
	return string(manifests)
}

func TestTheChartPassesItsValuesOn(t *testing.T) {
	for values, wanted := range map[string][]string{
		"env: {WRIT_MAX_BACKLOG: 1000000, WRIT_TRACE_RATIO: 0.5, WRIT_RETENTION: 400d}": {
			`WRIT_MAX_BACKLOG, value: "1000000"`, `WRIT_TRACE_RATIO, value: "0.5"`, `WRIT_RETENTION, value: "400d"`,
		},
		"{}":                                   {`WRIT_PUBLIC_URL, value: "https://writ.default.svc"`, "preStop", "8222/healthz"},
		"publicURL: https://writ.corp.example": {`WRIT_PUBLIC_URL, value: "https://writ.corp.example"`},
		"nats: {url: tls://nats.corp.example, ca: corp.pem}": {
			`WRIT_BUS, value: "tls://nats.corp.example"`, `WRIT_TLS_CA, value: "corp.pem"`, `key: "corp.pem"`,
		},
	} {
		manifests := render(t, values)
		for _, want := range wanted {
			if !strings.Contains(manifests, want) {
				t.Errorf("with %s the manifests lack %s", values, want)
			}
		}
		if strings.Contains(manifests, "StatefulSet") == strings.HasPrefix(values, "nats:") {
			t.Errorf("with %s the chart is wrong about starting NATS", values)
		}
	}
}

func TestNATSReadsThePodsConfiguration(t *testing.T) {
	var configMap struct{ Data map[string]string }
	for document := range strings.SplitSeq(render(t, "{}"), "\n---\n") {
		if strings.Contains(document, "kind: ConfigMap") {
			if err := yaml.Unmarshal([]byte(document), &configMap); err != nil {
				t.Fatal(err)
			}
		}
	}
	pod := t.TempDir()
	if _, err := provision.Write(filepath.Join(pod, "keys"), provision.Plan{NATS: []string{"a", "b", "c"}}); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(pod, "config", "pod.conf")
	_ = os.Mkdir(filepath.Dir(file), 0o700)
	_ = os.WriteFile(file, []byte(configMap.Data["pod.conf"]), 0o600)
	t.Chdir(filepath.Join(pod, "keys"))
	options, err := server.ProcessConfigFile(file)
	if err != nil || !options.SyncAlways || options.AuthCallout == nil || options.HTTPHost != "127.0.0.1" || options.HTTPPort != 8222 {
		t.Errorf("NATS reads it as %+v (%v)", options, err)
	}
}
