package policy

import (
	"fmt"
	"hash/maphash"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/yamldoc"
)

const listPrefix = "lists."

// namedList is an entry of the lists section, as conditions see it. It holds no pointer for each item, so that the
// garbage collector does not slow down with its length.
type namedList struct {
	traits.Lister
	// texts is all the items, one after another.
	texts string
	items map[fingerprint]struct{}
	// folded holds resource.Fold of each item that it changes.
	folded map[fingerprint]struct{}
	seeds  [2]maphash.Seed
}

// fingerprint stands for a text. It is 128 bits under secret seeds, so two texts share one only in theory.
type fingerprint [2]uint64

// listItem is a place in a list's texts.
type listItem struct {
	start, end uint32
	integer    bool
}

func (l *loader) loadLists(entries []yamldoc.Entry) {
	l.lists = map[string]*namedList{}
	for _, entry := range entries {
		l.lists[listPrefix+entry.Name] = newNamedList(orAbsent(entry.Value).Items())
	}
}

func newNamedList(nodes []yamldoc.Node) *namedList {
	list := &namedList{
		items: make(map[fingerprint]struct{}, len(nodes)), folded: map[fingerprint]struct{}{},
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
	}
	var texts strings.Builder
	items := make([]listItem, len(nodes))
	for i, n := range nodes {
		text := n.Text()
		number, err := strconv.ParseInt(text, 10, 64)
		integer := err == nil && !n.Quoted() && strconv.FormatInt(number, 10) == text
		if !n.Quoted() && (strings.Contains(text, ".") && n.IsNumber() || text == "true" || text == "false") {
			n.Errorf("a list holds text and integers; put quotes around %.40s if it is text", text)
		}
		if !n.Quoted() && strings.TrimSpace(text) != text {
			n.Errorf("%.40q begins or ends with a space that is not a plain one, and so would match nothing", text)
		}
		items[i] = listItem{uint32(texts.Len()), uint32(texts.Len() + len(text)), integer}
		texts.WriteString(text)
		list.items[list.fingerprint(text)] = struct{}{}
		if folded := resource.Fold(text); folded != text {
			list.folded[list.fingerprint(folded)] = struct{}{}
		}
	}
	list.texts, list.Lister = texts.String(), types.NewList(list, items)
	return list
}

func (l *namedList) fingerprint(text string) fingerprint {
	return fingerprint{maphash.String(l.seeds[0], text), maphash.String(l.seeds[1], text)}
}

// NativeToValue gives an item to a loop.
func (l *namedList) NativeToValue(value any) ref.Val {
	item, ok := value.(listItem)
	if !ok {
		return types.DefaultTypeAdapter.NativeToValue(value)
	}
	text := types.String(l.texts[item.start:item.end])
	if item.integer {
		return text.ConvertToType(types.IntType)
	}
	return text
}

// Contains takes 7040 and "7040" for one item, as an id does, so that neither spelling gets past a list of the other.
func (l *namedList) Contains(value ref.Val) ref.Val {
	var text string
	switch v := value.(type) {
	case types.String:
		text = string(v)
	case types.Int, types.Uint, types.Double:
		number, _ := numberText(v)
		text = decimal(number).Text('f')
	case types.Null:
		return types.False
	default:
		// A list of blocked values is not itself an item, and false would let it through.
		return types.WrapErr(fmt.Errorf("a list holds text and integers, so a %s cannot be looked up in it", value.Type().TypeName()))
	}
	_, found := l.items[l.fingerprint(text)]
	return types.Bool(found)
}

// containsFolded takes a text that resource.Fold gave.
func (l *namedList) containsFolded(text string) bool {
	_, changed := l.folded[l.fingerprint(text)]
	_, same := l.items[l.fingerprint(text)]
	return changed || same
}
