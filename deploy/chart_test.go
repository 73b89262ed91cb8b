package deploy_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheChartPassesNumbersAsTheyWereWritten(t *testing.T) {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("needs helm")
	}
	helm := exec.CommandContext(t.Context(), "helm", "template", "writ", "helm/writ", "--values", "-")
	helm.Stdin = strings.NewReader("image: writ\nenv: {WRIT_MAX_BACKLOG: 1000000, WRIT_TRACE_RATIO: 0.5, WRIT_RETENTION: 400d}\n")
	manifests, err := helm.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, manifests)
	}
	for _, want := range []string{`WRIT_MAX_BACKLOG, value: "1000000"`, `WRIT_TRACE_RATIO, value: "0.5"`, `WRIT_RETENTION, value: "400d"`} {
		if !strings.Contains(string(manifests), want) {
			t.Errorf("the manifests lack %s", want)
		}
	}
}
