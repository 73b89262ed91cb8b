package mask

import (
	"slices"
	"strings"
)

// minToken is the shortest run of characters that is taken for a token by its shape alone.
const minToken = 20

// tokenEnd finds the end of a run of name bytes and extra ones, leaving out a sentence's full stop.
func tokenEnd(s string, at int, extra string) int {
	end := at
	for end < len(s) && (isNameByte(s[end]) || strings.IndexByte(extra, s[end]) >= 0) {
		end++
	}
	return at + len(strings.TrimRight(s[at:end], "."))
}

func dottedToken(s string, at int, marker string, dots int) (start, end int) {
	end = tokenEnd(s, at, "")
	if end-at < minToken || strings.Count(s[at:end], ".") < dots {
		return end, end
	}
	return at - len(marker), end
}

func capToken(s string, at int) (start, end int)        { return dottedToken(s, at, "wct_", 0) }
func credentialToken(s string, at int) (start, end int) { return dottedToken(s, at, "writ1.", 4) }
func signedToken(s string, at int) (start, end int)     { return dottedToken(s, at, "eyJ", 2) }

func bearerToken(s string, at int) (start, end int) {
	end = tokenEnd(s, at, "~+/=")
	if end-at < minToken || isPath(s[at:end]) {
		return end, end
	}
	return at, end
}

// webhookKey finds the last part of a Slack webhook's address. The two before it say where the message went.
func webhookKey(s string, at int) (start, end int) {
	end = tokenEnd(s, at, "/")
	return at + strings.LastIndexByte(s[at:end], '/') + 1, end
}

// keyPrefixes holds, by their first byte, the prefixes that providers give their keys. A longer one comes before its own start.
var keyPrefixes = func() (table [128][]string) {
	for _, prefix := range []string{
		"sk-ant-", "sk-proj-", "sk-", "xai-", "gsk_", "pplx-", "hf_", "r8_", // Model providers.
		"sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "shpat_", "shpss_", "sq0atp-", "sq0csp-", // Payments and shops.
		"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "npm_", "pypi-", "dckr_pat_", // Code and packages.
		"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxc-", "xapp-", "SG.", "lin_api_", "ntn_", "ATATT", // Messages and work tools.
		"AKIA", "ASIA", "AIza", "ya29.", "GOCSPX-", "dop_v1_", "hvs.", "glsa_", "sb_secret_", "AGE-SECRET-KEY-", // Infrastructure.
	} {
		table[prefix[0]] = append(table[prefix[0]], prefix)
	}
	return table
}()

// prefixedKey finds the next provider's key. The prefix stays, to say what kind of key it was.
func prefixedKey(s string, at int) (start, end int) {
	for i := at; i+minToken <= len(s); i++ {
		if int(s[i]) >= len(keyPrefixes) || keyPrefixes[s[i]] == nil || !startsWord(s, i) {
			continue
		}
		n := slices.IndexFunc(keyPrefixes[s[i]], func(prefix string) bool { return strings.HasPrefix(s[i:], prefix) })
		if n < 0 {
			continue
		}
		start = i + len(keyPrefixes[s[i]][n])
		end = tokenEnd(s, start, "")
		if looksRandom(s[start:end]) {
			return start, end
		}
		return end, end
	}
	return len(s), len(s)
}

// startsWord also holds after an escape such as \n, in JSON that travels inside a string.
func startsWord(s string, at int) bool {
	return at == 0 || !isAlphanumeric(s[at-1]) || at > 1 && s[at-2] == '\\'
}

// looksRandom tells a key from a name such as npm_config_registry_url.
func looksRandom(s string) bool {
	const long = 16
	var upper, lower, digits bool
	run := 0
	for _, c := range []byte(s) {
		upper, lower, digits = upper || isUpper(c), lower || isLower(c), digits || isDigit(c)
		run++
		if !isAlphanumeric(c) {
			run = 0
		}
		if run >= long {
			return true
		}
	}
	return len(s) >= long && upper && lower && digits
}

// privateKey finds the base64 lines of a PEM or OpenPGP private key, whether they are parted by line breaks, by \n or
// by spaces. It stops at the first word that is not such a line, and needs no END line.
func privateKey(s string, at int) (start, end int) {
	const shortestLine, maxHeaders = 8, 4
	rest, isArmor := strings.CutPrefix(strings.TrimPrefix(s[at:], " BLOCK"), "-----")
	if !isArmor || !strings.Contains(s[max(0, at-40):at], "BEGIN ") {
		return at, at
	}
	rest = trimBreaks(rest)
	for range maxHeaders {
		rest = trimBreaks(trimArmorHeader(rest))
	}
	start = len(s) - len(rest)
	for end = start; ; {
		n := 0
		for n < len(rest) && (isAlphanumeric(rest[n]) || strings.IndexByte("+/=", rest[n]) >= 0) {
			n++
		}
		line, next := rest[:n], trimBreaks(rest[n:])
		isLast := strings.HasPrefix(next, "-----END") || strings.HasPrefix(next, "=")
		if !strings.ContainsAny(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789=") && n < 60 || n < shortestLine && !isLast {
			return start, end
		}
		end, rest = len(s)-len(rest)+n, next
	}
}

func trimBreaks(s string) string {
	for {
		trimmed := strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(s, " \t\r\n"), `\r`), `\n`)
		if trimmed == s {
			return s
		}
		s = trimmed
	}
}

func trimArmorHeader(s string) string {
	for _, name := range [...]string{"Proc-Type: ", "DEK-Info: ", "Version: ", "Comment: "} {
		if strings.HasPrefix(s, name) {
			return s[indexOrEnd(s[:min(len(s), 200)], "\n\\"):]
		}
	}
	return s
}
