package policy

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// A type's kind may be a guess. With "otherwise", a value that does not fit it becomes a resource of a text type,
// which a ticket can cover with ask. It is a resource, so that no approval of another call can cover it.

var likeAFile = regexp.MustCompile(`(?i)^["']?([/\\~.]|[a-z]:)|file:`)

// resource is one value of the template.
func (t *template) resource(types resource.Types, text string) (writv1.Resource, error) {
	res, err := types.Resource(t.typeName, text)
	otherwise := types[t.typeName].Otherwise
	if err == nil || otherwise == "" || t.mustFit {
		return res, err
	}
	// URL parsers skip spaces and control characters, even within "file:".
	bare := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) {
			return -1
		}
		return r
	}, text)
	if likeAFile.MatchString(bare) {
		return res, err
	}
	return types.Resource(otherwise, text)
}

// checkOtherwise runs once all types are loaded.
func (l *loader) checkOtherwise(n yamldoc.Node) {
	if name, ok := declared(n, "resource type", l.types); ok && l.types[name].Kind != resource.Text {
		n.Errorf("otherwise names a type of the kind text")
	}
}

// refuseUnfitValues keeps a value that cannot be parsed from slipping past a deny rule that reads resources.
func (l *loader) refuseUnfitValues(r *Rule) {
	if r.Effect != EffectDeny || !slices.ContainsFunc(l.inputs(r.when, nil), func(in Input) bool { return in.Fact == "resources" }) {
		return
	}
	for _, name := range r.actions {
		for _, tool := range l.actions[name].tools {
			for _, template := range tool.templates {
				template.mustFit = true
			}
		}
	}
}
