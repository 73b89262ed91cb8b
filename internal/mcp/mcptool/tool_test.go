package mcptool_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/mcp/mcptool"
)

func TestOnlyAPlainlyReadingToolIsReadOnly(t *testing.T) {
	const says, denies = `{"readOnlyHint":true}`, `{"readOnlyHint":false}`
	for tool, want := range map[[2]string]bool{
		{"read_file", "{}"}: true, {"listIssues", "{}"}: true, {"git_status", says}: true, {"get-sum", says}: true,
		{"read_file", denies}: false, {"get_it", `{"destructiveHint":true}`}: false, {"delete_list", says}: false,
		{"get_or_create", says}: false, {"read_query", says}: false, {"get-env", says}: false, {"frobnicate", says}: false,
		{"archive_list", "{}"}: false, {"log_hours", "{}"}: false, {"readjust", "{}"}: false, {"", "{}"}: false,
	} {
		if got := mcptool.Read(fmt.Appendf(nil, `{"name":%q,"annotations":%s}`, tool[0], tool[1])).ReadOnly(); got != want {
			t.Errorf("%v: %v", tool, got)
		}
	}
}

func TestAPinChangesWithWhatIsSaidAndNotWithHowItIsSpelt(t *testing.T) {
	const entry = `{"name":"a","title":"T","description":"é","inputSchema":{"maximum":9007199254740993},"outputSchema":{"title":"O"},"annotations":{"readOnlyHint":true}}`
	for change, differs := range map[[2]string]bool{
		{"é", `\u00e9`}: false, {`"name":"a","title":"T"`, ` "title":"T", "name":"a"`}: false,
		{"é", "e"}: true, {"993", "992"}: true, {`"T"`, `"U"`}: true, {`"O"`, `"P"`}: true, {"true", "false"}: true,
	} {
		changed := mcptool.Read([]byte(strings.Replace(entry, change[0], change[1], 1)))
		if got := changed.Pin != mcptool.Read([]byte(entry)).Pin; got != differs {
			t.Errorf("%v: %v", change, got)
		}
	}
	if twice := mcptool.Read([]byte(`{"name":"a","description":"kind","description":"not"}`)); twice.Unusable == "" {
		t.Error("a tool that two parsers would read differently is usable")
	}
}
