package policy

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// Many back ends read Force as force. So an argument that the policy looks for is not absent while the call has it
// in another case. The schema refuses that for the names that it lists, and this file for those that it leaves open.

// foldCase gives all cases of a key one spelling, the dotted and dotless i included.
func foldCase(key string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, key)
}

func otherCase(sent, meant string) error {
	return fmt.Errorf("%.80q differs from %.80q only in case", sent, meant)
}

// namesInOtherCase finds BCC where the schema speaks of bcc, be it only to forbid it or to make it a condition.
func (s shape) namesInOtherCase(key string) bool {
	folded := foldCase(key)
	twin := func(name string) bool { return name != key && foldCase(name) == folded }
	for i := 0; i < len(s); i++ {
		part := s[i]
		if someKey(part.Properties, twin) || slices.ContainsFunc(part.Required, twin) ||
			someKey(part.DependentRequired, twin) || someKey(part.DependentSchemas, twin) || someKey(part.Dependencies, twin) {
			return true
		}
		s = slices.Clip(s).with(part.Not).with(part.If)
	}
	return false
}

func someKey[V any](m map[string]V, is func(string) bool) bool {
	for key := range m {
		if is(key) {
			return true
		}
	}
	return false
}

// spellings holds the keys of a call's arguments that the schema does not name, as they were sent.
type spellings map[foldedKey]string

type foldedKey struct {
	object uintptr
	key    string
}

func foldedIn(object jsonvalue.Object, key string) foldedKey {
	return foldedKey{reflect.ValueOf(object).Pointer(), foldCase(key)}
}

func (found spellings) gather(s shape, v any) {
	switch v := v.(type) {
	case []any:
		inner := s.items(nil)
		for _, item := range v {
			found.gather(inner, item)
		}
	case jsonvalue.Object:
		for key, value := range v {
			if !s.named(key) {
				found[foldedIn(v, key)] = key
			}
			if isContainer(value) {
				found.gather(s.property(key), value)
			}
		}
	}
}

// checkAbsent is for a key that an object lacks. Only one within the arguments can fail it.
func (c *Call) checkAbsent(object jsonvalue.Object, key string) error {
	if sent, found := c.unnamedKey(object, key); found {
		return otherCase(sent, key)
	}
	return nil
}

// unnamedKey finds, in any case, a key of the arguments that the schema does not name.
func (c *Call) unnamedKey(object jsonvalue.Object, key string) (sent string, found bool) {
	if c.unnamed == nil {
		var root shape
		if tool := c.Bundle.tools[c.Tool]; tool != nil {
			root = root.with(tool.schema.root)
		}
		c.unnamed = spellings{}
		c.unnamed.gather(root, c.Params)
	}
	sent, found = c.unnamed[foldedIn(object, key)]
	return sent, found
}

// checkPath is checkAbsent for each place where a path into the arguments breaks off.
func (c *Call) checkPath(v any, path argument) (err error) {
	if len(path) == 0 {
		return nil
	}
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			err = c.checkPath(v[i], path[1:])
		}
	case jsonvalue.Object:
		if inner, present := v[path[0]]; present {
			return c.checkPath(inner, path[1:])
		}
		err = c.checkAbsent(v, path[0])
	}
	return err
}

// watchedObject is an object as conditions see it. Every way to ask for a key without failing ends in Find.
type watchedObject struct {
	traits.Mapper
	call *Call
}

func (o *watchedObject) Find(key ref.Val) (ref.Val, bool) {
	value, found := o.Mapper.Find(key)
	if name, isText := key.(types.String); isText && !found && o.call.doubt == nil {
		o.call.doubt = o.call.checkAbsent(o.Value().(jsonvalue.Object), string(name))
	}
	return value, found
}

func (o *watchedObject) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *watchedObject) IsZeroValue() bool { return o.Size() == types.IntZero }

// Equal looks for the other object's keys, as Find does.
func (o *watchedObject) Equal(other ref.Val) ref.Val {
	if object, ok := other.(traits.Mapper); ok && object.Size() == o.Size() {
		for keys := object.Iterator(); keys.HasNext() == types.True; {
			o.Find(keys.Next())
		}
	}
	return o.Mapper.Equal(other)
}

// keyTest is a fixed text in an expression that has a loop, and the way in which it is compared.
type keyTest struct {
	text, folded string
	holds        func(key, text string) bool
}

var choosesCase = regexp.MustCompile(`lowerAscii|upperAscii`)

func keyTestsOf(tree *ast.AST, source string) (tests []keyTest) {
	root := ast.NavigateAST(tree)
	if choosesCase.MatchString(source) || len(ast.MatchDescendants(root, ast.KindMatcher(ast.ComprehensionKind))) == 0 {
		return nil
	}
	for _, literal := range ast.MatchDescendants(root, ast.KindMatcher(ast.LiteralKind)) {
		text, isText := literal.AsLiteral().(types.String)
		if !isText {
			continue
		}
		test := keyTest{string(text), foldCase(string(text)), func(key, text string) bool { return key == text }}
		if parent, ok := literal.Parent(); ok && textTests[parent.AsCall().FunctionName()] != nil {
			test.holds = textTests[parent.AsCall().FunctionName()]
		}
		tests = append(tests, test)
	}
	return tests
}

func (o *watchedObject) Iterator() traits.Iterator { return &watchedKeys{o.Mapper.Iterator(), o} }

// watchedKeys fails a loop that meets a key which one of its texts would match but for the case.
type watchedKeys struct {
	traits.Iterator
	object *watchedObject
}

func (w *watchedKeys) Next() ref.Val {
	next, call := w.Iterator.Next(), w.object.call
	name, _ := next.(types.String)
	if len(call.keyTests) == 0 || call.doubt != nil {
		return next
	}
	key, folded := string(name), foldCase(string(name))
	i := slices.IndexFunc(call.keyTests, func(t keyTest) bool { return t.holds(folded, t.folded) })
	if i >= 0 && !slices.ContainsFunc(call.keyTests, func(t keyTest) bool { return t.folded == call.keyTests[i].folded && t.holds(key, t.text) }) {
		if _, unnamed := call.unnamedKey(w.object.Value().(jsonvalue.Object), key); unnamed {
			call.doubt = otherCase(key, call.keyTests[i].text)
		}
	}
	return next
}
