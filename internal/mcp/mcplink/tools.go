package mcplink

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/writ/writ/internal/mcp/mcptool"
)

// Tools is every page of a server's list.
type Tools struct {
	All    []*mcptool.Tool
	byName map[string]*mcptool.Tool
	read   time.Time
	// edition is the cache's when the reading began.
	edition int64
}

// Get is nil if the server has no such tool.
func (t *Tools) Get(name string) *mcptool.Tool { return t.byName[name] }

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
	tools := &Tools{byName: map[string]*mcptool.Tool{}, read: time.Now(), edition: edition}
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
			tools.add(mcptool.Read(entry))
		}
		cursor, size = page.Next, size+len(text)
		if cursor == "" {
			return tools, nil
		} else if size > maxListBytes {
			break
		}
	}
	return nil, &Outage{What: fmt.Sprintf("lists more than %d pages or %d MiB of tools", maxPages, maxListBytes>>20)}
}

func (t *Tools) add(tool *mcptool.Tool) {
	if first := t.byName[tool.Name]; first == nil {
		t.All, t.byName[tool.Name] = append(t.All, tool), tool
	} else if first.Pin != tool.Pin {
		first.Unusable = "the server lists two tools of this name"
	}
}
