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
		"-----BEGIN RSA PRIVATE KEY-----\n«MIIEowIBAAKCAQEAv3Zx9k+/Qw\nAbCdEfGh0123456789\nZw==»\n-----END RSA PRIVATE KEY-----\nls",
		`{"pem":"-----BEGIN PRIVATE KEY-----\n«MIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC»\n-----END PRIVATE KEY-----\n"}`,
		"-----BEGIN EC PRIVATE KEY-----\r\nProc-Type: 4,ENCRYPTED\r\nDEK-Info: AES-128-CBC,00\r\n\r\n«MHcCAQEEIBkg4LVWM9nu» and no end",
		"use sk-ant-«api03-Zq7Zq7Zq7Zq7Zq7Zq7Zq7-x», ghp_«Zq7Zq7Zq7Zq7Zq7Zq7Zq7», AKIA«ZQ7ZQ7ZQ7ZQ7ZQ7Z» or xoxb-«12-34-Zq7Zq7Zq7Zq7».",
		"curl -H 'Authorization: Basic «dTpw»' -H \"X-Api-Key: «k1»\" -u kim:«pw» https://a.example",
		"authorization: «abc»\nCookie: «a=1; b=2»\nAccept: text/html",
		"user: kim\npassword: «Tr0ub4dor&3»\nPIN: «1234», and my password:«swordfish» for order 9821",
		`{'password': '«a b»', "pin":«1234»,"amount":5, \"token\": \"«t»\"}`,
		"aws_secret_access_key = «Zq7/Zq7+Zq7»\nmysql --password «pw» --no-password db; ALTER ROLE kim PASSWORD '«p;w»'",
		"pay with «4111 1111 1111 »1111 12/29, «5555-5555-5555-»4444 or «37828224631»0005.",
		"https://hooks.slack.com/services/T01/B02/«Zq7Zq7Zq7»",
		"harmless: 4111111111111112 ORD-4111111111111111 0.4111111111111111 DE89 4111 1111 1111 1111 00 1700000000000000",
		"harmless: task-list-for-the-next-quarter npm_config_registry_url arn:aws:secretsmanager:eu:1:secret:db",
		"harmless: auth: fix the login\n--- PASS: TestLogin\nTOKEN=$TOKEN PWD=/srv/data token_file=creds.json password:\nls",
		`harmless: {"url":"redis://cache:6379","owner":"kim@corp.example"} postgres://db:5432/x?user=kim@corp.example`,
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

func TestACommandCannotBeDressedUpAsASecret(t *testing.T) {
	// Each of these runs what stands for the command, in a shell or a database.
	for _, disguise := range []string{
		"ls # token='\nCOMMAND # '", "ls # token=\"\nCOMMAND", `echo "token='"; COMMAND; echo "'"`, `echo 'token='x;COMMAND;''`,
		`token="$(COMMAND)"`, "token=`COMMAND`", "token=x|COMMAND", "token=x&&COMMAND", "password: x;COMMAND", `"secret": "$(COMMAND)"`,
		"x://u:;COMMAND;@h", "x://u:$(COMMAND)@h", "curl https://a.example/?key=1;COMMAND", "ls --token x;COMMAND",
		"# -----BEGIN PRIVATE KEY-----\nCOMMAND\n# -----END PRIVATE KEY-----", `SET password = 'x\'; COMMAND; --'`,
		"cat <<E\n'\nE\necho 'token='; COMMAND; echo ''", "Cookie: a=b; COMMAND", "Authorization: Basic\nCOMMAND",
	} {
		for _, command := range []string{"rm -rf /srv/data", "reboot", "rm${IFS}-rf${IFS}/srv/data", "DROP TABLE orders"} {
			if got := mask.Text(strings.Replace(disguise, "COMMAND", command, 1)); !strings.Contains(got, command) {
				t.Errorf("%q is missing from %q", command, got)
			}
		}
	}
	for _, text := range []string{`rm 'token='x /srv/data x''`, "rm password: /srv/data", "rm token=x$IFS/srv/data", "rm token=x/../srv/data"} {
		if got := mask.Text(text); !strings.Contains(got, "/srv/data") {
			t.Errorf("%q is recorded as %q", text, got)
		}
	}
}

func TestAResourceKeepsWhatIdentifiesIt(t *testing.T) {
	for resource, want := range map[writv1.Resource]writv1.Resource{
		"order:4111111111111111": "order:4111111111111111", "password:mail": "password:mail",
		"card:4111111111111111": "card:[masked]1111", "site:https://u:pw@a.example/": "site:https://u:[masked]@a.example/",
	} {
		if got := mask.Resources([]writv1.Resource{resource}); got[0] != want {
			t.Errorf("%s is recorded as %s", resource, got[0])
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
	f.Add(`"pin": \"`, " --token ' password '")
	f.Add("-----BEGIN PRIVATE KEY-----\nVersion: ", "curl -u 4111 1111 1111 1111 Cookie: a; ")
	token := writv1.NewCapToken().Reveal()
	f.Fuzz(func(t *testing.T, before, after string) {
		if got := mask.Text(before + token + after); strings.Contains(got, token[4:]) || !utf8.ValidString(got) || len(got) > mask.MaxBytes {
			t.Fatalf("got %q", got)
		}
	})
}
