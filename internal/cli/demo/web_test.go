package demo_test

import (
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/cli/demo"
)

func TestTheStoryGoesOnAfterAClickInTheConsole(t *testing.T) {
	told := run(t, demo.Config{Linger: time.Millisecond, User: func(ctx context.Context, q demo.Question) error {
		var said string
		q.Say = func(text string) { said = text }
		if err := demo.AskInBrowser(ctx, q); err != nil {
			return err
		}
		link, err := url.Parse(said)
		if err != nil {
			return err
		}
		jar, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: jar}
		page, err := browser.PostForm(q.Server.HTTPURL+link.Path, link.Query())
		if err != nil {
			return err
		}
		defer page.Body.Close()
		body, _ := io.ReadAll(page.Body)
		form := regexp.MustCompile(`action="([^"]+/approve)">\s*<input type="hidden" name="form" value="([^"]+)"`).FindStringSubmatch(string(body))
		if form == nil {
			t.Fatalf("the link led to:\n%s", body)
		}
		answer, err := browser.PostForm(q.Server.HTTPURL+form[1], url.Values{"form": {form[2]}})
		if err != nil {
			return err
		}
		return answer.Body.Close()
	}})
	if !strings.Contains(told, "clicked by sam") || !strings.Contains(told, "The console stays up") || strings.Contains(told, "plays Sam") {
		t.Error(told)
	}
}
