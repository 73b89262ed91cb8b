package learn

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/policytest"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// editor makes a suggestion's changes in a policy's own text, so that its comments and its layout in files survive.
// Every name that it writes is one that the policy declares.
type editor struct {
	rights   map[right]bool
	removed  set[writv1.RuleID]
	narrowed map[writv1.RuleID]UsedRule
	changed  bool
}

func draft(files map[string]string, s *Suggestion) (map[string]string, error) {
	e := &editor{rights: map[right]bool{}, removed: set[writv1.RuleID]{}, narrowed: map[writv1.RuleID]UsedRule{}}
	for _, unused := range s.UnusedRights {
		for _, action := range unused.Actions {
			e.rights[right{unused.Agent, unused.In, action}] = true
		}
	}
	for _, r := range s.UnusedRules {
		e.removed[r.ID] = r.Removed
	}
	for _, r := range s.UsedRules {
		e.narrowed[r.ID] = r
	}
	drafted := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text, err := e.edit(name, files[name])
		if err != nil {
			return nil, fmt.Errorf("rewriting %s: %w", name, err)
		}
		to := localName(name, e.changed)
		for _, taken := drafted[to]; taken; _, taken = drafted[to] {
			to = path.Join(path.Dir(to), "_"+path.Base(to))
		}
		drafted[to] = text
	}
	s.TasksFile = addTasksFile(drafted, s.Tasks)
	if _, err := policy.Load(drafted); err != nil {
		return nil, fmt.Errorf("the narrowed policy does not load: %w", err)
	}
	return drafted, nil
}

// localName is a name within the draft's folder that is read as policy. Whoever pushed the bundle chose the first.
func localName(name string, rewritten bool) string {
	var parts []string
	if !policytest.Own(name) {
		parts = []string{"included"}
	}
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune(`/\:`, r) || r < ' ' }) {
		part = strings.TrimLeft(part, ".")
		if part != "" {
			parts = append(parts, part)
		}
	}
	local := path.Join(parts...)
	if extension := strings.ToLower(path.Ext(local)); extension == ".yaml" || extension == ".yml" || extension == ".json" && !rewritten {
		return local
	}
	return cmp.Or(local, "policy") + ".yaml"
}

func (e *editor) edit(name, text string) (string, error) {
	e.changed = false
	var report yamldoc.Report
	document := report.Parse(name, text).Editable()
	if document == nil {
		return text, report.Err()
	}
	root := document.Content[0]
	// Included files become the draft's own, but their tests are for their own rules.
	e.set(root, "include", nil)
	if !policytest.Own(name) {
		e.set(root, "tests", nil)
		e.set(root, "test_defaults", nil)
	}
	for pair := range slices.Chunk(member(root, "agents").Content, 2) {
		for _, in := range []string{inMayCall, inMayDelegate} {
			e.drop(member(pair[1], in), func(action *yaml.Node) bool {
				return e.rights[right{writv1.AgentName(pair[0].Value), in, writv1.Action(action.Value)}]
			})
		}
	}
	rules := member(root, "rules")
	e.drop(rules, func(rule *yaml.Node) bool { return e.removed[writv1.RuleID(member(rule, "id").Value)] })
	for _, rule := range rules.Content {
		if to, narrowed := e.narrowed[writv1.RuleID(member(rule, "id").Value)]; narrowed {
			// A condition may name an argument that only the tools of the other actions have.
			if member(rule, "when").IsZero() {
				e.set(rule, "actions", list(to.Actions))
			}
			e.set(rule, "agents", list(to.Agents))
			if len(to.Purposes) > 0 {
				e.set(rule, "purposes", list(to.Purposes))
			}
		}
	}
	if !e.changed {
		return text, nil
	}
	lines := strings.Split(text, "\n")
	keepSpacing(root, lines)
	var out bytes.Buffer
	out.WriteString(preamble(root, lines))
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(document); err != nil {
		return "", err
	}
	err := encoder.Close()
	return blankLines.ReplaceAllString(out.String(), ""), err
}

// blankLine is a comment that stands for one while a file is encoded.
const blankLine = "#writ:blank-line"

var blankLines = regexp.MustCompile(`(?m)^ *` + blankLine + `$`)

// keepSpacing restores the blank lines between entries, which the parser drops, so that a diff shows only real changes.
func keepSpacing(n *yaml.Node, lines []string) {
	if n.Style&yaml.FlowStyle != 0 {
		return
	}
	for i, child := range n.Content {
		above := lineAbove(child)
		if i > 0 && (n.Kind == yaml.SequenceNode || i%2 == 0) && above > 0 && above <= len(lines) && strings.TrimSpace(lines[above-1]) == "" {
			child.HeadComment = strings.TrimSuffix(blankLine+"\n"+child.HeadComment, "\n")
		}
		keepSpacing(child, lines)
	}
}

// lineAbove is the number of the line before a node and its comment.
func lineAbove(n *yaml.Node) int {
	if n.HeadComment == "" {
		return n.Line - 1
	}
	return n.Line - 2 - strings.Count(n.HeadComment, "\n")
}

// preamble is the comments at the top of a file that belong to no entry.
func preamble(root *yaml.Node, lines []string) string {
	if len(root.Content) == 0 || root.HeadComment != "" {
		return ""
	}
	var text strings.Builder
	for _, line := range lines[:min(max(lineAbove(root.Content[0]), 0), len(lines))] {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			break
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

// member is an empty node if the mapping lacks the key.
func member(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return &yaml.Node{}
}

// set removes the key if value is nil.
func (e *editor) set(mapping *yaml.Node, key string, value *yaml.Node) {
	for i := 0; i < len(mapping.Content); i += 2 {
		switch old := mapping.Content[i+1]; {
		case mapping.Content[i].Value != key:
			continue
		case value == nil:
			mapping.Content, e.changed = slices.Delete(mapping.Content, i, i+2), true
		case !slices.Equal(texts(old), texts(value)):
			mapping.Content[i+1], e.changed = value, true
		}
		return
	}
	if value != nil {
		mapping.Content, e.changed = append(mapping.Content, scalar(key), value), true
	}
}

func (e *editor) drop(list *yaml.Node, unwanted func(*yaml.Node) bool) {
	before := len(list.Content)
	list.Content = slices.DeleteFunc(list.Content, unwanted)
	e.changed = e.changed || len(list.Content) < before
}

func texts(list *yaml.Node) (values []string) {
	for _, item := range list.Content {
		values = append(values, item.Value)
	}
	slices.Sort(values)
	return values
}

// scalar is tagged as text, so the encoder quotes whatever would be read as anything else.
func scalar[T ~string](text T) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: string(text)}
}

func list[T ~string](items []T) *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		n.Content = append(n.Content, scalar(item))
	}
	return n
}
