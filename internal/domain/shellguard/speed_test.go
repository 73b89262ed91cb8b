package shellguard_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/shellguard"
)

func BenchmarkInspect(b *testing.B) {
	const long = 200 << 10
	inLoops := func(body string) string {
		return "for a in {1..900}; do for b in {1..900}; do " + body + "; done; done"
	}
	for name, text := range map[string]string{
		"everyday":      "cd src && git status --short && python -m pytest -q tests 2>&1 | tail -20",
		"document":      "cat > a <<'E'\n" + strings.Repeat("some text\n", long/10) + "E",
		"chain":         strings.Repeat("ls && ", long/6) + "ls",
		"nested":        strings.Repeat("if ", long/3),
		"looped word":   inLoops("cat " + strings.Repeat("a", long)),
		"looped words":  inLoops("echo " + strings.Repeat("a ", long/2)),
		"looped sum":    inLoops("echo $((" + strings.Repeat("1+", long/2) + "1))"),
		"looped script": inLoops("bash -c '#" + strings.Repeat("a", long) + "'"),
		"looped test":   inLoops("[[ " + strings.Repeat("a && ", long/5) + "a ]]"),
		"looped opaque": inLoops("let " + strings.Repeat("a ", long/2)),
		"brackets":      "echo " + strings.Repeat("''x]", long/4),
		"states":        strings.Repeat("cd a; v=$PWD || w=$PWD; cat b; ", long/31),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				(&shellguard.Catalog{}).Inspect(shellguard.Command{Text: text, Directory: "/p"})
			}
		})
	}
}
