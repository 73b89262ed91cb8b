package shellguard

import (
	"regexp"
	"strings"
)

// plainSed reports whether a sed script only selects and edits lines. Its other commands read, write or run something.
func plainSed(script string) bool {
	for {
		script = strings.TrimLeft(script, " \t\n;{}")
		if script == "" {
			return true
		}
		var ok bool
		if script, ok = sedAddresses(script); !ok || script == "" {
			return false
		}
		command := script[0]
		script = script[1:]
		switch {
		case command == '{':
			continue
		case command == 's':
			if script, ok = sedSubstitution(script); !ok {
				return false
			}
		case !strings.ContainsRune("pdqnNDPgGhHx=", rune(command)):
			return false
		}
		script = strings.TrimLeft(script, " \t")
		if script != "" && !strings.ContainsAny(script[:1], ";\n}") {
			return false
		}
	}
}

func sedAddresses(script string) (rest string, ok bool) {
	for {
		script = strings.TrimLeft(script, "0123456789$,+~! ")
		if !strings.HasPrefix(script, "/") {
			return script, true
		}
		if script, ok = sedDelimited(script[1:], '/', true); !ok {
			return "", false
		}
	}
}

func sedSubstitution(script string) (rest string, ok bool) {
	if script == "" || !strings.ContainsAny(script[:1], "/|#,:@!%") {
		return "", false
	}
	if rest, ok = sedDelimited(script[1:], script[0], true); ok {
		rest, ok = sedDelimited(rest, script[0], false)
	}
	return strings.TrimLeft(rest, "gpiImM0123456789"), ok
}

// sedBracket is a bracket expression whose end every sed agrees on.
var sedBracket = regexp.MustCompile(`^\[\^?\]?(\[:[a-z]+:\]|[^\]\[\n])*\]`)

// sedDelimited skips to the end of a pattern or a replacement. Some seds take a delimiter in brackets as the end, so it must be escaped.
func sedDelimited(text string, delimiter byte, isPattern bool) (rest string, ok bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == delimiter:
			return text[i+1:], true
		case c == '\n':
			return "", false
		case c == '\\':
			i++
		case c == '[' && isPattern:
			set := sedBracket.FindString(text[i:])
			unescaped := strings.NewReplacer(`\\`, "", `\`+string(delimiter), "").Replace(set)
			if set == "" || strings.IndexByte(unescaped, delimiter) >= 0 || strings.HasSuffix(unescaped, `\]`) {
				return "", false
			}
			i += len(set) - 1
		}
	}
	return "", false
}

// awkReaches finds anything with which awk could run a command or open a file: > redirects only after print.
var awkReaches = regexp.MustCompile(`(?s)system|getline|ARG[VC]|ENVIRON|SYMTAB|extension|[|@]|\\\n|print.*>`)

// plainAwk reports whether an awk program only reads its input and prints.
func plainAwk(program string) bool {
	return !awkReaches.MatchString(strings.ReplaceAll(program, "||", " "))
}

// jqReaches finds what makes jq read a module or the environment.
var jqReaches = regexp.MustCompile(`\b(import|include|modulemeta)\b|\$ENV|(^|[^.\w"])env\b`)
