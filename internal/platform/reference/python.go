package reference

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/pkg/api"
)

const pythonHeader = `"""Every operation, with the types of its request and reply. A reply leaves out most fields that are zero or empty."""

# %s

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from .operation import Operation

Amount: TypeAlias = int | float | Decimal
`

func python() []byte {
	types := newSpelling(language{
		text: "str", integer: "int", boolean: "bool", object: "Mapping[str, Any]",
		list:       func(element string) string { return "Sequence[" + element + "]" },
		dictionary: func(element string) string { return "Mapping[str, " + element + "]" },
	})
	var messages, out bytes.Buffer
	for _, message := range allMessages() {
		// The call form takes fields that are named like keywords, such as "from".
		fmt.Fprintf(&messages, "\n%s = TypedDict(%[1]q, {\n", message.Name())
		for _, field := range api.Fields(message) {
			spelt := types.of(field.Type)
			if messageIn(field.Type) != nil {
				spelt = fmt.Sprintf("%q", spelt) // It may be declared further down.
			}
			if !alwaysPresent(message, field) {
				spelt = "NotRequired[" + spelt + "]"
			}
			fmt.Fprintf(&messages, "    # %s\n    %q: %s,\n", field.Doc, field.Name, spelt)
		}
		messages.WriteString("})\n")
	}

	fmt.Fprintf(&out, pythonHeader, generatedNote)
	for _, name := range slices.Sorted(maps.Keys(types.aliases)) {
		fmt.Fprintf(&out, "%s: TypeAlias = %s\n", name, types.aliases[name])
	}
	for _, name := range slices.Sorted(maps.Keys(types.enums)) {
		fmt.Fprintf(&out, "%s: TypeAlias = Literal[%s]\n", name, strings.Join(quoted(types.enums[name]), ", "))
	}
	fmt.Fprintf(&out, "%s\n", &messages)
	for _, op := range api.All() {
		fmt.Fprintf(&out, "#: %s.\n%s: Operation[%s, %s] = Operation(%q, [%s], %d)\n", op.Summary, strings.ToUpper(strings.Join(wordsOf(op), "_")),
			typeOf(op.NewRequest()).Name(), typeOf(op.NewReply()).Name(), op.Name, strings.Join(quoted(op.Roles), ", "), patienceSeconds(op))
	}
	out.WriteString("\n#: The HTTP status that goes with each code.\nSTATUS_OF: Mapping[Code, int] = {\n")
	for _, kind := range api.FailureKinds() {
		fmt.Fprintf(&out, "    %q: %d,\n", string(kind.Code), kind.Status)
	}
	out.WriteString("}\n")
	return out.Bytes()
}
