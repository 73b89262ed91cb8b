package mask

import "strings"

// secretEndings end a word that names a secret, so that PGPASSWORD and accesstoken count and secretary does not.
var secretEndings = [...]string{
	"password", "passwd", "passphrase", "passcode", "secret", "token", "credential", "cookie", "authorization",
	"apikey", "accesskey", "privatekey", "secretkey", "sessionid",
}

// secretName reports whether a key or a parameter looks as if it names a secret. It reads the name as words,
// however they are joined. Tokens that are a number, as in max_tokens, are a count.
func secretName(name string, isNumber bool) bool {
	var buffers [2][32]byte
	var previous, word []byte
	secret := false
	for i := 0; ; i++ {
		var next string
		next, name = nextWord(name)
		if next == "" {
			break
		}
		previous, word = word, buffers[i%2][:0]
		for _, c := range []byte(next[max(0, len(next)-len(buffers[0])):]) {
			word = append(word, c|0x20)
		}
		if !isNumber || string(word) != "tokens" {
			secret = secret || secretWord(string(previous), strings.TrimSuffix(string(word), "s"))
		}
	}
	switch string(word) { // The last word says what the value is.
	case "pass", "pin", "pw", "auth":
		return true
	case "count", "type", "limit", "length", "budget", "usage", "method", "name", "at", "file", "path", "dir":
		return false
	}
	return secret
}

func secretWord(previous, word string) bool {
	switch word {
	case "pwd", "cred", "jwt", "bearer", "otp", "totp", "cvv", "cvc", "psk", "mnemonic", "authorisation":
		return true
	case "key":
		switch previous {
		case "api", "access", "private", "signing", "encryption", "master", "license", "session", "ssh", "auth",
			"client", "app", "account", "subscription", "shared", "hmac", "service", "admin":
			return true
		}
	case "id":
		return previous == "session"
	case "word", "phrase", "code":
		return previous == "pass"
	case "header":
		return previous == "auth"
	}
	for _, ending := range &secretEndings {
		if strings.HasSuffix(word, ending) {
			return true
		}
	}
	return false
}

// namesID reports whether a key such as order_id or orderIds holds ids.
func namesID(key string) bool { return endsIn(key, "id", "ids") && !namesCard(key) }

func namesCard(name string) bool {
	return strings.Contains(strings.ToLower(name), "card") || strings.EqualFold(name, "pan")
}

// nextWord finds the first run of ASCII letters, and ends it where the case shows a new word: myAPIKey has three.
func nextWord(s string) (word, rest string) {
	start := 0
	for start < len(s) && !isUpper(s[start]) && !isLower(s[start]) {
		start++
	}
	end := start
	for end < len(s) && isUpper(s[end]) {
		end++
	}
	if end-start > 1 && end < len(s) && isLower(s[end]) {
		return s[start : end-1], s[end-1:]
	}
	for end < len(s) && isLower(s[end]) {
		end++
	}
	return s[start:end], s[end:]
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
