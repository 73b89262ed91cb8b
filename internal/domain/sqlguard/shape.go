package sqlguard

import (
	"errors"
	"fmt"
	"strings"

	"github.com/wasilibs/go-pgquery/parser"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// The parser is C compiled to WebAssembly. It recurses on a 1 MiB stack with no check, and overflowing that
// corrupts memory that all callers share, so a tree is bounded before each call into it. The limits are
// about a third of the depths at which it was seen to fail.
const (
	// maxChain bounds the keywords, operators and brackets on one path from the root of a tree.
	maxChain = 1000
	// maxTreeDepth bounds the messages nested in a tree, for the deparser.
	maxTreeDepth = 600
)

var errTooDeep = fmt.Errorf("the statement is nested too deeply, or chains more than %d keywords and operators", maxChain)

// checkShape bounds the depth and the size of a statement's tree from its tokens, which take no recursion to find.
func checkShape(sql string) error {
	wire, err := call(parser.ScanToProtobuf, sql)
	if err != nil {
		return err
	}
	var scan pgtree.ScanResult
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, &scan); err != nil {
		return err
	}
	s := shape{open: make([]bracket, 1, 16), size: len(scan.Tokens)}
	for _, token := range scan.Tokens {
		text := sql[token.Start:max(token.Start, token.End)]
		if strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*") {
			continue
		}
		if err := s.add(text, token.KeywordKind != 0); err != nil {
			return err
		}
	}
	return nil
}

// shape follows the tokens. Every level of a tree takes a keyword, an operator or a bracket, and within one
// pair of brackets only set operations nest across a comma.
type shape struct {
	open     []bracket
	closed   bracket // The pair that was closed last.
	previous string
	size     int // The tokens, times the copies that the tree may hold of any.
}

type bracket struct {
	setOperations, commas int
	links, inner          int // Since the last comma: the chain, and the deepest pair of brackets in it.
	longest               int
	mayBeColumns          bool // It stands where the columns of SET (a, b) = … do.
}

func (s *shape) add(text string, keyword bool) error {
	if text == "=" && s.previous == ")" && s.closed.mayBeColumns {
		// The tree holds what follows once for each column.
		s.size *= s.closed.commas + 1
		if s.size > MaxBytes {
			return errors.New("too many columns are assigned together: set them one by one")
		}
	}
	b := &s.open[len(s.open)-1]
	switch {
	case s.previous == ";" && text != ";":
		return errOneStatement
	case text == "(" || text == "[":
		b.links++
		s.open = append(s.open, bracket{mayBeColumns: s.previous == "," || strings.EqualFold(s.previous, "set")})
	case (text == ")" || text == "]") && len(s.open) > 1:
		s.closed, s.open = *b, s.open[:len(s.open)-1]
		b = &s.open[len(s.open)-1]
		b.inner = max(b.inner, s.closed.setOperations+s.closed.longest)
	case text == ",":
		b.commas++
		b.links, b.inner = 0, 0
	case strings.EqualFold(text, "union") || strings.EqualFold(text, "intersect") || strings.EqualFold(text, "except"):
		b.setOperations++
	case keyword || text != "" && strings.ContainsAny(text[:1], "+-*/<>=~!@#%^&|`?:"):
		b.links++
	}
	s.previous = text
	b.longest = max(b.longest, b.links+b.inner)
	if b.setOperations+b.longest > maxChain {
		return errTooDeep
	}
	return nil
}
