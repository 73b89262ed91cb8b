package reference

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/pkg/api"
)

const typeScriptHeader = `// %s

/** Every operation, with the types of its request and reply. A reply leaves out most fields that are zero or empty. */
import type { Amount, Operation } from "./operation.js";

export type { Amount, Operation };
`

func typeScript() []byte {
	types := newSpelling(language{
		text: "string", integer: "number", boolean: "boolean", object: "Record<string, unknown>",
		list:       func(element string) string { return element + "[]" },
		dictionary: func(element string) string { return "Record<string, " + element + ">" },
	})
	var messages, out bytes.Buffer
	for _, message := range allMessages() {
		fields := api.Fields(message)
		if len(fields) == 0 {
			fmt.Fprintf(&messages, "\nexport type %s = Record<string, never>;\n", message.Name())
			continue
		}
		fmt.Fprintf(&messages, "\nexport interface %s {\n", message.Name())
		for _, field := range fields {
			optional := "?"
			if alwaysPresent(message, field) {
				optional = ""
			}
			fmt.Fprintf(&messages, "  %s\n  %s%s: %s;\n", jsDoc(field.Doc), field.Name, optional, types.of(field.Type))
		}
		messages.WriteString("}\n")
	}

	fmt.Fprintf(&out, typeScriptHeader, generatedNote)
	for _, name := range slices.Sorted(maps.Keys(types.aliases)) {
		fmt.Fprintf(&out, "export type %s = %s;\n", name, types.aliases[name])
	}
	for _, name := range slices.Sorted(maps.Keys(types.enums)) {
		fmt.Fprintf(&out, "export type %s = %s;\n", name, strings.Join(quoted(types.enums[name]), " | "))
	}
	fmt.Fprintf(&out, "%s\n", &messages)
	for _, op := range api.All() {
		words := wordsOf(op)
		for i, word := range words[1:] {
			words[i+1] = strings.ToUpper(word[:1]) + word[1:]
		}
		fmt.Fprintf(&out, "%s\nexport const %s: Operation<%s, %s> = { name: %q, roles: [%s], patience: %d };\n", jsDoc(op.Summary+"."), strings.Join(words, ""),
			typeOf(op.NewRequest()).Name(), typeOf(op.NewReply()).Name(), op.Name, strings.Join(quoted(op.Roles), ", "), patienceSeconds(op))
	}
	out.WriteString("\n/** The HTTP status that goes with each code. */\nexport const statusOf: Record<Code, number> = {\n")
	for _, kind := range api.FailureKinds() {
		fmt.Fprintf(&out, "  %s: %d,\n", string(kind.Code), kind.Status)
	}
	out.WriteString("};\n")
	return out.Bytes()
}

func jsDoc(text string) string { return "/** " + strings.ReplaceAll(text, "*/", `*\/`) + " */" }
