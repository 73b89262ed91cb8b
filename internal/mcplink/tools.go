package mcplink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/writ/writ/pkg/jsonvalue"
	"github.com/writ/writ/pkg/policy"
)

// Tool is a tool as its server describes it.
type Tool struct {
	Name string
	// Text is its entry in the list, and Fields the same, parsed.
	Text   jsontext.Value
	Fields jsonvalue.Object
	// Pin covers all that a model or a person is told about the tool.
	Pin policy.Pin
	// Unusable says why the proxy cannot offer it.
	Unusable string
}

// Tools is every page of a server's list.
type Tools struct {
	All    []*Tool
	byName map[string]*Tool
	read   time.Time
	// edition is the cache's when the reading began.
	edition int64
}

// Get is nil if the server has no such tool.
func (t *Tools) Get(name string) *Tool { return t.byName[name] }

// Limits on a list, which also end one that goes round in a circle.
const (
	maxPages     = 1000
	maxListBytes = 64 << 20
)

// listLife is how long a list is believed, for servers that change their tools without saying so.
const listLife = 10 * time.Second

type toolCache struct {
	edition atomic.Int64
	last    atomic.Pointer[Tools]
	reading singleflight.Group
}

func (c *toolCache) expire() { c.edition.Add(1) }

// Tools gives the server's tools: as of now if fresh is set, and otherwise as last read, unless they have changed.
func (c *Conn) Tools(ctx context.Context, fresh bool) (*Tools, error) {
	cache := &c.tools
	edition := cache.edition.Load()
	if last := cache.last.Load(); !fresh && last != nil && last.edition == edition && time.Since(last.read) < listLife {
		return last, nil
	}
	select {
	case read := <-cache.reading.DoChan(strconv.FormatInt(edition, 10), func() (any, error) {
		tools, err := c.readTools(edition)
		if err == nil {
			cache.last.Store(tools)
		} else if outage, ok := errors.AsType[*Outage](err); ok && outage.silent {
			_ = c.tap.stop() // It hangs, so the next request starts another.
		}
		return tools, err
	}):
		return read.Val.(*Tools), read.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Conn) readTools(edition int64) (*Tools, error) {
	tools := &Tools{byName: map[string]*Tool{}, read: time.Now(), edition: edition}
	cursor, size := "", 0
	for range maxPages {
		text, err := c.exchange(c.link.life, &exchange{}, func(ctx context.Context, s *mcp.ClientSession, _ string) error {
			_, err := s.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
			return err
		}, nil)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound {
			return tools, nil
		} else if ok {
			return nil, &Outage{What: "refused to list its tools", Cause: err}
		} else if err != nil {
			return nil, err
		}
		var page struct {
			Tools []jsontext.Value `json:"tools"`
			Next  string           `json:"nextCursor"`
		}
		if err := json.Unmarshal(text, &page, AsWritten); err != nil {
			return nil, &Outage{What: "sent a list of tools that cannot be read", Cause: err}
		}
		for _, entry := range page.Tools {
			tools.add(ReadTool(entry))
		}
		if cursor, size = page.Next, size+len(text); cursor == "" {
			return tools, nil
		} else if size > maxListBytes {
			break
		}
	}
	return nil, &Outage{What: fmt.Sprintf("lists more than %d pages or %d MiB of tools", maxPages, maxListBytes>>20)}
}

func (t *Tools) add(tool *Tool) {
	if first := t.byName[tool.Name]; first == nil {
		t.All, t.byName[tool.Name] = append(t.All, tool), tool
	} else if first.Pin != tool.Pin {
		first.Unusable = "the server lists two tools of this name"
	}
}

// ReadTool reads one entry of a list.
func ReadTool(text jsontext.Value) *Tool {
	fields, err := jsonvalue.ParseObject(text)
	if err != nil {
		var named struct {
			Name string `json:"name"`
		}
		_ = json.Unmarshal(text, &named, AsWritten) // The name is only for the report.
		return &Tool{Name: named.Name, Unusable: "its entry cannot be read: " + err.Error()}
	}
	t := &Tool{Text: text, Fields: fields}
	t.Name, _ = fields["name"].(string)
	t.Pin = policy.Pin("v1:" + jsonvalue.Digest("writ.pin.v1",
		t.Name, fields["title"], fields["description"], fields["inputSchema"], fields["outputSchema"], fields["annotations"]))
	if execution, _ := fields["execution"].(jsonvalue.Object); execution["taskSupport"] == "required" {
		t.Unusable = "it runs only as an MCP task, which the proxy does not pass on"
	}
	return t
}

// Words splits a name such as read_file, get-sum or sourcePath, in lower case.
func Words(name string) []string {
	var spaced strings.Builder
	for before, rest := ' ', []rune(name); len(rest) > 0; before, rest = rest[0], rest[1:] {
		if unicode.IsUpper(rest[0]) && unicode.IsLower(before) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(rest[0]))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// HasWord reports whether one of a name's words is among those given.
func HasWord(name string, words []string) bool {
	return slices.ContainsFunc(Words(name), func(word string) bool { return slices.Contains(words, word) })
}

var (
	readingWords  = strings.Fields("read get list search find show describe stat view tree status log diff echo count")
	changingWords = strings.Fields(`write edit create delete remove move rename copy set put post send update insert add run
		exec execute eval query sql shell command drop clear reset apply replace upload install kill push merge commit pay
		trigger toggle mark or and env environment secret secrets token password credentials`)
)

// ReadOnly reports whether the tool plainly only reads. Its name must say so, and nothing in its name or its
// annotations otherwise: the server's own hint is not enough.
func (t *Tool) ReadOnly() bool {
	hints, _ := t.Fields["annotations"].(jsonvalue.Object)
	words := Words(t.Name)
	if hints["readOnlyHint"] == false || hints["destructiveHint"] == true && hints["readOnlyHint"] != true || HasWord(t.Name, changingWords) {
		return false
	}
	if hints["readOnlyHint"] == true {
		return HasWord(t.Name, readingWords)
	}
	// Without a hint the verb must lead: archive_list is no listing.
	return len(words) > 0 && slices.Contains(readingWords, words[0]) && words[0] != "log"
}
