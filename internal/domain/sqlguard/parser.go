package sqlguard

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/wasilibs/go-pgquery/parser"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// MaxBytes limits a statement.
const MaxBytes = 64 << 10

var (
	errOneStatement = errors.New("there must be exactly one statement")

	// running bounds the calls in progress, because the parser keeps a stack for each that was ever concurrent.
	running = make(chan struct{}, runtime.GOMAXPROCS(0))
	started sync.Once
)

// Start compiles the parser, which takes about two seconds, once in a process. Without it the first statement does so.
func Start() {
	started.Do(func() {
		_, _ = parse("SELECT")
		debug.FreeOSMemory() // Most of what the compiler took is garbage, which an idle process would keep.
	})
}

func call[In, Out any](f func(In) (Out, error), in In) (Out, error) {
	running <- struct{}{}
	defer func() { <-running }()
	out, err := f(in)
	if syntax, ok := errors.AsType[*parser.Error](err); ok {
		cause, _, _ := strings.Cut(syntax.Message, ` at or near "`)
		err = fmt.Errorf("not valid PostgreSQL: %.100s, at character %d", cause, syntax.Cursorpos)
	}
	return out, err
}

// parse gives the tree in its wire form.
func parse(sql string) ([]byte, error) {
	switch {
	case len(sql) > MaxBytes:
		return nil, fmt.Errorf("the statement is %d bytes long, and the limit is 64 KiB", len(sql))
	case !isText(sql):
		return nil, errors.New("the statement must be UTF-8 without a zero byte")
	}
	if err := checkShape(sql); err != nil {
		return nil, err
	}
	return call(parser.ParseToProtobuf, sql)
}

// isText refuses a zero byte, at which C would stop reading.
func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// treeVersion is the major version of PostgreSQL whose field numbers pgtree has.
const treeVersion = 17

func decode(wire []byte) (*pgtree.ParseResult, error) {
	var tree pgtree.ParseResult
	if (proto.UnmarshalOptions{RecursionLimit: maxTreeDepth}).Unmarshal(wire, &tree) != nil {
		return nil, errTooDeep
	}
	if tree.Version/10000 != treeVersion {
		return nil, fmt.Errorf("writ was built with the parser of PostgreSQL %d and needs that of %d", tree.Version/10000, treeVersion)
	}
	if len(tree.Stmts) != 1 {
		return nil, errOneStatement
	}
	return &tree, nil
}

// deparse writes a tree as SQL, and proves that the text means the same tree by parsing it again.
func deparse(tree *pgtree.ParseResult) (sql string, wire []byte, err error) {
	wire, err = proto.Marshal(tree)
	if err != nil {
		return "", nil, err
	}
	sql, err = call(parser.DeparseFromProtobuf, wire)
	if err != nil {
		return "", nil, err
	}
	if wire, err = parse(sql); err != nil {
		return "", nil, err
	}
	again, err := decode(wire)
	if err != nil {
		return "", nil, err
	}
	forgetPositions(tree.Stmts[0].Stmt)
	forgetPositions(again.Stmts[0].Stmt)
	if !proto.Equal(tree.Stmts[0].Stmt, again.Stmts[0].Stmt) {
		return "", nil, errors.New("the statement cannot be written out again with the same meaning")
	}
	return sql, wire, nil
}

func forgetPositions(m proto.Message) {
	if message := m.ProtoReflect(); !isNode(m) {
		for _, name := range [...]protoreflect.Name{"location", "arg_location"} {
			if location := message.Descriptor().Fields().ByName(name); location != nil {
				message.Clear(location)
			}
		}
	}
	for _, child := range children(m) {
		forgetPositions(child)
	}
}

var nodeNames = regexp.MustCompile(`\{"([A-Z]\w+)":\{`)

// nameUnknown names what pgtree lacks. Only the parser's JSON form has the name.
func nameUnknown(sql string) error {
	text, _ := call(parser.ParseToJSON, sql)
	for _, match := range nodeNames.FindAllStringSubmatch(text, -1) {
		if pgtree.File_pgtree_tree_proto.Messages().ByName(protoreflect.Name(match[1])) == nil {
			return fmt.Errorf("%w: %s", errUnknownSyntax, match[1])
		}
	}
	return errUnknownSyntax
}
