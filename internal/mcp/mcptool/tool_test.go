package mcptool_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcptool"
)

func TestAPinHoldsWhateverTheOrderOfRequiredNames(t *testing.T) {
	const form = `{"name":"a","inputSchema":{"required":[%s],"properties":{"p":{"required":[%s],"default":{"required":[%s]}}}}}`
	written := fmt.Appendf(nil, form, `"c","a","d","b"`, `"y","x"`, "2,1")
	fields, _ := jsonvalue.ParseObject(written)
	inListedOrder := policy.Pin("v1:" + jsonvalue.Digest("writ.pin.v1", "a", nil, nil, fields["inputSchema"], nil, nil))
	for lists, want := range map[[3]string]bool{
		{`"c","a","d","b"`, `"y","x"`, "2,1"}: true, {`"b","d","c","a"`, `"x","y"`, "2,1"}: true,
		{`"c","a","d"`, `"y","x"`, "2,1"}: false, {`"c","a","d","b"`, `"y","x"`, "1,2"}: false,
	} {
		tool := mcptool.Read(fmt.Appendf(nil, form, lists[0], lists[1], lists[2]))
		if tool.Fits(inListedOrder) != want || (tool.Pin == mcptool.Read(written).Pin) != want {
			t.Errorf("with %v the pins do not give %v", lists, want)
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
