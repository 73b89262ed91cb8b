package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/writ/writ/pkg/api"
)

// tab is one tab of a headless Chromium. A script error or a breach of the content policy fails the test.
type tab struct {
	t        testing.TB
	ctx      context.Context
	base     string
	thorough bool
}

func findChromium(t testing.TB) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("this test needs Chromium on the PATH")
	}
	t.Skip("this test needs Chromium on the PATH")
	return ""
}

// chromium is the one browser that all tests share.
var chromium struct {
	sync.Once
	ctx   context.Context
	close func()
	err   error
}

func startChromium(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	chromium.ctx, _ = chromedp.NewContext(ctx) // Stopping the allocator ends it.
	chromium.close, chromium.err = stop, chromedp.Do(chromium.ctx)
}

func closeChromium() {
	if chromium.close != nil {
		chromium.close()
	}
}

// browser opens a tab with cookies and storage of its own.
func (d desk) browser() tab {
	path := findChromium(d.t)
	chromium.Do(func() { startChromium(path) })
	must(d.t, chromium.err)
	return tab{d.t, chromium.ctx, d.HTTPURL, d.thorough}.another(chromedp.WithNewBrowserContext())
}

// another opens a tab in the same browser.
func (b tab) another(options ...chromedp.ContextOption) tab {
	ctx, cancel := chromedp.NewContext(b.ctx, options...)
	must(b.t, chromedp.Do(ctx))
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if text := fmt.Sprint(message); err == nil && !strings.Contains(text, "Failed to load resource") {
				b.t.Errorf("the browser says: %s", text)
			}
		}
	}()
	b.t.Cleanup(func() { cancel(); <-done })
	return tab{b.t, ctx, b.base, b.thorough}
}

func (d desk) browserOf(person string, auditor bool) tab {
	b := d.browser()
	b.open(api.SignInURL("", d.link(person, auditor), ""))
	b.press("#sign-in")
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Second)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v, on the page:\n%s", err, b.text("body"))
	}
}

func (b tab) front() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, page.BringToFront, struct{}{})
	must(b.t, err)
}

func (b tab) open(path string) {
	b.t.Helper()
	b.front()
	b.leave(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`void (location.href = %q)`, b.base+path)))
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// press clicks and waits for the page that follows.
func (b tab) press(selector string) {
	b.t.Helper()
	b.leave(chromedp.Click(chromedp.CSS(selector)))
}

// leave takes steps that lead to another page, and waits for one that does not itself lead on.
func (b tab) leave(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.await("[data-settling]", 0)
	evaluate[bool](b, `window.left = true`)
	b.do(steps...)
	b.until(`!window.left && document.readyState == "complete" && !document.documentElement.hidden`)
}

// until polls from outside the page, which may be replaced meanwhile or run no script.
func (b tab) until(condition string) {
	b.t.Helper()
	b.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool](condition)); err == nil && holds {
				return nil
			}
		}
		return fmt.Errorf("waiting until %s: %w", condition, ctx.Err())
	}))
}

func evaluate[T any](b tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	must(b.t, err)
	return value
}

func (b tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `[...document.querySelectorAll(%q)].map(e => e.innerText).join("\n")`, selector)
}

// await waits, without reloading, until the selector matches this many elements.
func (b tab) await(selector string, n int) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelectorAll(%q).length == %d`, selector, n))
}

// shows waits, without reloading, until the selector's text has every part.
func (b tab) shows(selector string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q))`, selector, part))
	}
}

func (b tab) fill(selector, value string) {
	b.t.Helper()
	evaluate[string](b, `document.querySelector(%q).value = %q`, selector, value)
}

func (b tab) run(script string) {
	b.t.Helper()
	b.leave(chromedp.Evaluate[chromedp.Void](script))
}
