package cli

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

const grantSyntax = "ACTION[,ACTION] [PATTERN...] [ask PATTERN...]"

// parseGrant reads the short form, such as "orders.read order:9821 ask order:*". A pattern with a space needs JSON.
func parseGrant(text string) (*writv1.Grant, error) {
	words := strings.Fields(text)
	wrong := fmt.Errorf("%q is not '%s', such as 'orders.read order:9821'", text, grantSyntax)
	if len(words) == 0 || (len(words) == 1 && strings.Contains(text, ":")) || (len(words) > 1 && words[len(words)-1] == "ask") {
		return nil, wrong
	}
	grant := &writv1.Grant{}
	for action := range strings.SplitSeq(words[0], ",") {
		grant.Actions = append(grant.Actions, writv1.Action(action))
	}
	patterns := &grant.Resources
	for _, word := range words[1:] {
		switch {
		case word == "ask":
			patterns = &grant.Ask
		case strings.Contains(word, ":"):
			*patterns = append(*patterns, writv1.Pattern(word))
		default:
			return nil, wrong
		}
	}
	if slices.Contains(grant.Actions, "") {
		return nil, wrong
	}
	return grant, nil
}

// formatGrant writes the short form, or JSON where that could be misread.
func formatGrant(grant *writv1.Grant) string {
	text := join(grant.Actions, ",")
	if len(grant.Resources) > 0 {
		text += " " + join(grant.Resources, " ")
	}
	if len(grant.Ask) > 0 {
		text += " ask " + join(grant.Ask, " ")
	}
	if back, err := parseGrant(text); err != nil || !proto.Equal(back, grant) || strings.ContainsAny(text[:1], "@-{[") {
		return grant.String()
	}
	return text
}

func join[S ~string](items []S, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, separator)
}
