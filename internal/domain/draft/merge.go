package draft

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
)

// A merge has three texts: the base, which was drafted before; the author's, which they made of that; and the fresh
// draft. It works on the author's own lines, so that their comments and layout stay.

// block is an entry of a mapping or an item of a list, with its lines.
type block struct {
	// id is the same for the versions of one block in the three texts.
	id    string
	value any
	// above is the comments and blank lines before it. own is the rest, or as much as comes before its first child.
	above, own []string
	children   []*block
	// column is where its key or dash stands, from 0.
	column int
	item   bool
}

func (r *Revision) merge(name, base, authors, fresh string) (string, error) {
	if base == fresh {
		return authors, nil
	}
	if base == authors {
		return fresh, nil
	}
	var roots [3]*block
	var tail []string
	for i, text := range []string{base, fresh, authors} {
		var err error
		if roots[i], tail, err = parseBlocks(name, text); err != nil {
			return "", err
		}
	}
	merged := r.mergeBlock(name, roots[0], roots[2], roots[1])
	text := strings.Join(append(merged.lines(), tail...), "\n")
	if strings.Contains(authors, "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text, nil
}

// parseBlocks gives the comments at the end of the file apart.
func parseBlocks(name, text string) (root *block, tail []string, _ error) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	var report yamldoc.Report
	value := report.Parse(name, text).JSON()
	if err := report.Err(); err != nil {
		return nil, nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	lines := strings.Split(text, "\n")
	end := endOfContent(lines, 0, len(lines))
	root = &block{value: value, own: lines[:end]}
	if len(document.Content) > 0 {
		root.divide(document.Content[0], lines, 0, end)
	}
	return root, lines[end:], nil
}

// endOfContent goes back from end over comments and blank lines.
func endOfContent(lines []string, start, end int) int {
	for ; end > start; end-- {
		if line := strings.TrimSpace(lines[end-1]); line != "" && line[0] != '#' {
			break
		}
	}
	return end
}

// divide gives the block, which has lines[start:end], its children, if its value is written with one on each line.
func (b *block) divide(node *yaml.Node, lines []string, start, end int) {
	if node.Style&yaml.FlowStyle != 0 || node.Kind != yaml.MappingNode && node.Kind != yaml.SequenceNode {
		return
	}
	var children []*block
	var nodes []*yaml.Node
	var starts []int
	for i, inner := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			children = append(children, &block{id: inner.Value, value: object(b.value)[inner.Value], column: inner.Column - 1})
			nodes, starts = append(nodes, node.Content[i+1]), append(starts, inner.Line-1)
		} else if node.Kind == yaml.SequenceNode && i < len(items(b.value)) {
			line := inner.Line - 1
			for line > start && !strings.HasPrefix(strings.TrimSpace(lines[line]), "-") {
				line--
			}
			children = append(children, &block{value: items(b.value)[i], column: strings.Index(lines[line], "-"), item: true})
			nodes, starts = append(nodes, inner), append(starts, line)
		}
	}
	if len(children) == 0 || len(slices.Compact(slices.Clone(starts))) < len(starts) || children[0].column < 0 {
		return
	}
	if node.Kind == yaml.SequenceNode {
		for i, id := range identify(items(b.value)) {
			children[i].id = id
		}
	}
	from := endOfContent(lines, start, starts[0])
	b.own, b.children = lines[start:from], children
	if b.item && starts[0] == start { // The dash is put back before whichever key comes first.
		lines = slices.Clone(lines)
		lines[start] = strings.Replace(lines[start], "-", " ", 1)
	}
	for i, child := range children {
		to := end
		if i+1 < len(children) {
			to = endOfContent(lines, starts[i], starts[i+1])
		}
		child.above, child.own = lines[from:starts[i]], lines[starts[i]:to]
		child.divide(nodes[i], lines, starts[i], to)
		from = to
	}
}

// identify names a list's items: a rule by its id, a grant by the sort of its actions, and all else by its value.
func identify(list []any) []string {
	ids, seen := make([]string, len(list)), map[string]int{}
	for i, item := range list {
		id := flow(item)
		if fields := object(item); fields["id"] != nil {
			id = flow(fields["id"])
		} else if actions := items(fields["actions"]); len(actions) > 0 {
			source, action, _ := strings.Cut(text(actions[0]), ".")
			id = "the grant of reads of " + source
			if strings.HasPrefix(action, "call.") {
				id = "the grant of other calls of " + source
			}
		}
		seen[id]++
		ids[i] = id
		if seen[id] > 1 {
			ids[i] = fmt.Sprintf("%s (%d)", id, seen[id])
		}
	}
	return ids
}

func (b *block) lines() []string {
	lines := slices.Concat(b.above, b.own)
	for i, child := range b.children {
		inner := child.lines()
		if b.item && len(b.own) == 0 && i == 0 {
			first := &inner[len(child.above)]
			*first = (*first)[:b.column] + "-" + (*first)[b.column+1:]
		}
		lines = append(lines, inner...)
	}
	return lines
}

func (b *block) child(id string) *block {
	if i := slices.IndexFunc(b.children, func(c *block) bool { return c.id == id }); i >= 0 {
		return b.children[i]
	}
	return nil
}

// at gives the block with its lines moved to another column.
func (b *block) at(column int) *block {
	lines := b.lines()
	for i, line := range lines {
		if text := strings.TrimLeft(line, " "); text != "" {
			lines[i] = strings.Repeat(" ", max(0, len(line)-len(text)+column-b.column)) + text
		}
	}
	return &block{id: b.id, value: b.value, above: lines[:len(b.above)], own: lines[len(b.above):], column: column, item: b.item}
}

func same(a, b *block) bool {
	return (a == nil) == (b == nil) && (a == nil || reflect.DeepEqual(a.value, b.value))
}

// mergeBlock merges a block that the author and the fresh draft both have. base may be nil.
func (r *Revision) mergeBlock(where string, base, authors, fresh *block) *block {
	if same(base, fresh) || same(authors, fresh) {
		return authors
	}
	base = cmp.Or(base, &block{})
	merged := *authors
	if slices.Equal(base.above, authors.above) && fresh.column == authors.column {
		merged.above = fresh.above
	}
	divided := authors.children != nil && fresh.children != nil && authors.children[0].item == fresh.children[0].item
	switch {
	case divided && (base.children != nil || base.value == nil):
		merged.children = r.mergeChildren(where, base, authors, fresh)
		if len(merged.children) > 0 {
			return &merged
		}
	case authors.id == "pin" || slices.Equal(base.lines()[len(base.above):], authors.lines()[len(authors.above):]):
		replaced := fresh.at(authors.column)
		replaced.above = merged.above
		return replaced
	}
	// The author has written it in another form, so only the value can be merged.
	value := r.mergeValue(where, base.value, authors.value, fresh.value)
	if reflect.DeepEqual(value, authors.value) {
		return authors
	}
	merged.children, merged.own = nil, []string{authors.opening() + flow(value)}
	return &merged
}

// opening is what comes before the block's value, on one line.
func (b *block) opening() string {
	switch indent := strings.Repeat(" ", b.column); {
	case b.item:
		return indent + "- "
	case b.id == "":
		return ""
	default:
		return indent + flow(b.id) + ": "
	}
}

func (r *Revision) mergeChildren(where string, base, authors, fresh *block) (merged []*block) {
	for _, theirs := range authors.children {
		was, now := base.child(theirs.id), fresh.child(theirs.id)
		switch {
		case now != nil:
			merged = append(merged, r.mergeBlock(where+": "+theirs.id, was, theirs, now))
		case was == nil:
			merged = append(merged, theirs)
		case !same(was, theirs):
			r.Kept = append(r.Kept, where+": "+theirs.id+", which you edited and the draft no longer has")
			merged = append(merged, theirs)
		}
	}
	place := 0
	for _, now := range fresh.children {
		was := base.child(now.id)
		if i := slices.IndexFunc(merged, func(b *block) bool { return b.id == now.id }); i >= 0 {
			place = i + 1
		} else if was == nil {
			merged = slices.Insert(merged, place, now.at(authors.children[0].column))
			place++
		} else if !same(was, now) {
			r.Kept = append(r.Kept, where+": "+now.id+", which you removed")
		}
	}
	return merged
}

// mergeValue is mergeBlock for values. nil stands for one that is absent.
func (r *Revision) mergeValue(where string, base, authors, fresh any) any {
	switch {
	case reflect.DeepEqual(base, fresh), reflect.DeepEqual(authors, fresh):
		return authors
	case reflect.DeepEqual(base, authors), strings.HasSuffix(where, ": pin") && authors != nil:
		return fresh
	case object(authors) != nil && object(fresh) != nil:
		merged := jsonvalue.Object{}
		maps.Copy(merged, object(fresh))
		maps.Copy(merged, object(authors))
		for _, key := range slices.Sorted(maps.Keys(merged)) {
			merged[key] = r.mergeValue(where+": "+key, object(base)[key], object(authors)[key], object(fresh)[key])
			if merged[key] == nil {
				delete(merged, key)
			}
		}
		return merged
	case items(authors) != nil && items(fresh) != nil:
		return r.mergeItems(where, items(base), items(authors), items(fresh))
	case authors == nil && base != nil && fresh != nil:
		r.Kept = append(r.Kept, where+", which you removed")
		return nil
	}
	r.Kept = append(r.Kept, fmt.Sprintf("%s, where the draft now has %.200s", where, flow(fresh)))
	return authors
}

func (r *Revision) mergeItems(where string, base, authors, fresh []any) []any {
	var ids []string
	var versions [3]map[string]any
	for i, list := range [][]any{authors, fresh, base} {
		versions[i] = map[string]any{}
		for j, id := range identify(list) {
			versions[i][id] = list[j]
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	merged := []any{}
	for _, id := range ids {
		if item := r.mergeValue(where+": "+id, versions[2][id], versions[0][id], versions[1][id]); item != nil {
			merged = append(merged, item)
		}
	}
	return merged
}
