package mask_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/proto/writv1"
)

func TestSecretsInTextAreHidden(t *testing.T) {
	// Each secret is written between « and ».
	for _, text := range []string{
		"use postgres://u:«pw»@db.example/x, or redis://:«pw»@cache.example",
		"amqp://kim@corp.example:«p@w»@mq.example/a@b",
		"mysql://u:«a/b#c»@db.example/x",
		"mysql://u:«12/b»@db.example:3306/x",
		"https://«0123456789abcdefghijklmn»@git.example/r",
		"https://a.example/?page=2&api_key=«k»&sig=«s»#top",
		"https://a.example/cb#access_token=«t»&state=1",
		"https://a.example/?next=https://u:«pw»@b.example",
		"host=db password=«pw» user=u; Pwd=«pw»;x=1 SECRET='«two words»'",
		`{"user":"kim","password": "«a\"b»","n":1}`,
		"UPDATE users SET name = 'kim', password = '«it''s»' WHERE token = other.token",
		"Authorization: Bearer «0123456789abcdef+/0123==»",
		"here is «" + writv1.NewCapToken().Reveal() + "».",
		"(«" + writv1.NewCredentialToken(writv1.Caller{Scope: "a/b", Role: writv1.RoleApp, Name: "web"}).Reveal() + "»)",
		"x«" + writv1.NewCredentialToken(writv1.Caller{Role: writv1.RoleAdmin, Name: writv1.RootName}).Reveal() + "»",
		"«eyJhbGciOiJFZERTQSJ9.eyJzdWIiOiIxIn0.c2ln» is signed",
		"harmless: ssh://git@a.example:22/r https://a.example:8080/@kim http://[::1]/a@b max_tokens=5 key=1 a == b wct_ token=",
	} {
		var want strings.Builder
		for i, part := range strings.Split(strings.ReplaceAll(text, "»", "«"), "«") {
			if i%2 == 1 {
				part = mask.Hidden
			}
			want.WriteString(part)
		}
		if got := mask.Text(strings.NewReplacer("«", "", "»", "").Replace(text)); got != want.String() {
			t.Errorf("got  %s\nwant %s", got, &want)
		}
	}
}

func TestLongTextIsMaskedBeforeItIsCut(t *testing.T) {
	got := mask.Text(strings.Repeat("語", (mask.MaxBytes-20)/3) + "x://u:CANARY" + strings.Repeat("y", 100) + "@" + strings.Repeat("語", 100))
	if len(got) > mask.MaxBytes || !utf8.ValidString(got) || strings.Contains(got, "CAN") || !strings.HasSuffix(got, "[cut]") {
		t.Errorf("%d bytes, ending %q", len(got), got[len(got)-40:])
	}
}

func FuzzNoSurroundingsRevealAToken(f *testing.F) {
	f.Add("x://u:", "@h")
	f.Add("token='", "\xff")
	f.Add("eyJ", ".a.b")
	token := writv1.NewCapToken().Reveal()
	f.Fuzz(func(t *testing.T, before, after string) {
		if got := mask.Text(before + token + after); strings.Contains(got, token[4:]) || !utf8.ValidString(got) || len(got) > mask.MaxBytes {
			t.Fatalf("got %q", got)
		}
	})
}
