// Package yamldoc reads hand-written YAML and JSON strictly. Unknown and repeated keys are errors, numbers keep
// their digits, and every error has a position. A reader goes on after an error, so one run reports them all.
package yamldoc

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// maxAliased bounds what aliases may add to the files of one report, in bytes, with nodeWeight for each value.
	maxAliased = 32 << 20
	nodeWeight = 16
	maxDepth   = 128
)

// Parse reads a file's one document. The node is absent if the file is empty or cannot be read.
func (r *Report) Parse(name, text string) Node {
	file := &file{name: name, report: r}
	if at, found := jsonComment(name, text); found {
		r.Errorf(at, "JSON has no comments; remove this one, or name the file .yaml and begin comments with #")
		return Node{}
	}
	decoder := yaml.NewDecoder(strings.NewReader(joinSurrogates(text)))
	var root *yaml.Node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			r.syntaxError(name, text, err)
			return Node{}
		}
		if root != nil {
			file.node(&document).Errorf("a file may hold only one YAML document; move what follows --- to a file of its own")
			return Node{}
		}
		root = document.Content[0]
	}
	if root == nil || !(&measure{file: file, anchors: map[*yaml.Node]extent{}}).accepts(root) {
		return Node{}
	}
	if node := file.node(root); !node.Null() {
		return node
	}
	return Node{}
}

var jsonEscape = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)

// joinSurrogates respells the pairs in which JSON encoders write emoji, as YAML has no such escape.
func joinSurrogates(text string) string {
	if !strings.Contains(text, `\u`) || !json.Valid([]byte(strings.TrimPrefix(text, "\ufeff"))) {
		return text
	}
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var character string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &character) != nil {
			return escape
		}
		return character
	})
}

func (r *Report) syntaxError(name, text string, err error) {
	at, message := Position{name, 1, 1}, err.Error()
	if load, ok := errors.AsType[*yaml.LoadError](err); ok {
		message = strings.TrimSpace(load.Message + " " + load.ContextMsg)
		at.Line, at.Column = max(1, load.Mark.Line), max(1, load.Mark.Column)
		if load.Mark.Line == 0 {
			at.Line += strings.Count(text[:min(load.Mark.Index, len(text))], "\n")
		}
		// What is left open is noticed only at the end of the file, far from its cause.
		if last := strings.Count(strings.TrimRight(text, "\r\n"), "\n") + 1; at.Line > last {
			at.Line, at.Column = min(last, cmp.Or(load.ContextMark.Line, last)), max(1, load.ContextMark.Column)
		}
	}
	if cause, found := oddSpaceNear(at, text); found {
		at, message = cause, oddSpaceAdvice
	}
	if strings.Contains(message, "cannot start any token") {
		message = "this is a tab in the indentation, a code fence, or a value that begins with @, ` or % and needs quotes"
	}
	if strings.Contains(message, "did not find expected ','") && cutsAWord(text, at) {
		message = `inside [...] or {...}, a value that holds a brace or a bracket needs quotes, as in ["file:{path}"]`
	}
	r.Errorf(at, "not valid YAML: %s", message)
}

var bracketInWord = regexp.MustCompile(`^([^\s"'][{\[]|[}\]][^\s,}\]])`)

// cutsAWord reports whether the position is at a bracket that opens within a word, or just after one that closes there.
func cutsAWord(text string, at Position) bool {
	lines := strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n")
	line := []rune(lines[min(at.Line, len(lines))-1])
	return at.Column > 1 && at.Column <= len(line) && bracketInWord.MatchString(string(line[at.Column-2:at.Column]))
}

// extent is the size of a value once its aliases are written out.
type extent struct{ weight, depth int }

// measure refuses documents that aliases make endless, huge or deep, so that readers can simply recurse.
type measure struct {
	file    *file
	anchors map[*yaml.Node]extent
	refused bool
}

func (m *measure) accepts(root *yaml.Node) bool {
	m.of(root)
	return !m.refused
}

func (m *measure) refuse(n *yaml.Node, format string, args ...any) {
	if !m.refused {
		m.file.report.Errorf(Position{m.file.name, n.Line, n.Column}, format, args...)
	}
	m.refused = true
}

func (m *measure) of(n *yaml.Node) extent {
	if m.refused {
		return extent{}
	}
	if n.Kind == yaml.AliasNode {
		size, complete := m.anchors[n.Alias]
		m.file.report.aliased += size.weight
		if !complete {
			m.refuse(n, "the alias *%s is inside the value that it names", n.Value)
		} else if m.file.report.aliased > maxAliased {
			m.refuse(n, "aliases expand to more than %d MiB", maxAliased>>20)
		}
		return size
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" || n.Tag == "!" {
		m.refuse(n, "YAML reads %.40s as a tag; put quotes around a value that begins with !", n.Tag)
	}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if key := n.Content[i]; key.Style == 0 && hasOddSpace(key.Value) {
			m.refuse(key, "%s", oddSpaceAdvice)
		}
	}
	size := extent{weight: nodeWeight + len(n.Value)}
	for _, child := range n.Content {
		inner := m.of(child)
		size = extent{size.weight + inner.weight, max(size.depth, inner.depth+1)}
	}
	if size.depth > maxDepth {
		m.refuse(n, "values may be nested %d levels deep", maxDepth)
	}
	if n.Anchor != "" {
		m.anchors[n] = size
	}
	return size
}
