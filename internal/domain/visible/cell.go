package visible

import (
	"regexp"
	"strings"
)

// formulaStart matches what a spreadsheet would run, also where it splits cells at semicolons.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[=+\-@＝＋－＠])`)

// Cell is [Line] for a spreadsheet: what would run as a formula gets a leading apostrophe.
func Cell(text string) string {
	text = Line(text)
	if !strings.ContainsAny(text, "=+-@＝＋－＠") {
		return text
	}
	return formulaStart.ReplaceAllString(text, "$1'$2")
}
