package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/writ/writ/internal/testing/scripttest"
)

// axe is axe-core's source. It is empty where Node is missing, which is a failure only under CI.
var axe string

func loadAxe(t *testing.T) {
	t.Run("axe-core is installed", func(t *testing.T) {
		scripttest.Node(t, "testdata/axe")
		source, err := os.ReadFile("testdata/axe/node_modules/axe-core/axe.min.js")
		must(t, err)
		axe = string(source)
	})
}

// survey checks that the page fits a phone and a desktop, and that axe-core finds no violation, light or dark.
// `go test -artifacts` keeps a screenshot of each.
func (b tab) survey(name string) {
	b.t.Helper()
	if !b.thorough {
		return
	}
	pictures := flag.Lookup("test.artifacts").Value.String() == "true"
	for _, view := range []struct {
		width   int64
		scheme  string
		checked bool
	}{{360, "dark", true}, {360, "light", false}, {1200, "dark", false}, {1200, "light", true}} {
		if !view.checked && !pictures {
			continue
		}
		b.do(chromedp.EmulateViewport(view.width, 640))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
		})
		must(b.t, err)
		if got := evaluate[int64](b, "document.documentElement.scrollWidth"); got > view.width {
			b.t.Errorf("%s is %d pixels wide on a screen of %d", name, got, view.width)
		}
		if found := b.violations(); found != "" {
			b.t.Errorf("%s, at %d pixels and %s:\n%s", name, view.width, view.scheme, found)
		}
		if pictures {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), fmt.Sprintf("%s-%d-%s.png", name, view.width, view.scheme)), picture, 0o600))
		}
	}
}

func (b tab) violations() string {
	b.t.Helper()
	if axe == "" {
		return ""
	}
	if !evaluate[bool](b, `"axe" in window`) {
		evaluate[bool](b, "%s\n;true", axe)
	}
	evaluate[bool](b, `delete window.found; axe.run({preload: false, resultTypes: ["violations"]}).then(
		result => window.found = result.violations.map(v => v.impact + " " + v.id + ": " + v.nodes[0].html + v.nodes[0].failureSummary).join("\n"),
		error => window.found = String(error)); true`)
	b.until(`typeof window.found == "string"`)
	return evaluate[string](b, "window.found")
}
