package mcpproxy

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcplink"
)

// listing is one of the lists of resources or prompts.
type listing struct {
	feature policy.Feature
	// member holds the items in a result, and key names each item.
	member, key string
	page        func(ctx context.Context, b *backend, a *asker, cursor string) (*result, error)
}

var (
	resourceList = listing{policy.FeatureResources, "resources", "uri", func(ctx context.Context, b *backend, a *asker, cursor string) (*result, error) {
		return forward(ctx, b, a, policy.FeatureResources, &mcp.ListResourcesParams{Cursor: cursor}, (*mcp.ClientSession).ListResources)
	}}
	templateList = listing{policy.FeatureResources, "resourceTemplates", "uriTemplate", func(ctx context.Context, b *backend, a *asker, cursor string) (*result, error) {
		return forward(ctx, b, a, policy.FeatureResources, &mcp.ListResourceTemplatesParams{Cursor: cursor}, (*mcp.ClientSession).ListResourceTemplates)
	}}
	promptList = listing{policy.FeaturePrompts, "prompts", "name", func(ctx context.Context, b *backend, a *asker, cursor string) (*result, error) {
		return forward(ctx, b, a, policy.FeaturePrompts, &mcp.ListPromptsParams{Cursor: cursor}, (*mcp.ClientSession).ListPrompts)
	}}
)

// opened gives the servers of which the policy opens a feature to the agent. Its error is for the client.
func (p *Proxy) opened(ctx context.Context, feature policy.Feature) ([]*backend, error) {
	s, err := p.Authority.Admit(ctx)
	if err != nil {
		return nil, p.protocolError(err)
	}
	open := slices.DeleteFunc(slices.Clone(p.backends), func(b *backend) bool { return !b.opens(s, feature) })
	if len(open) == 0 {
		return nil, p.backends[0].closed(feature)
	}
	return open, nil
}

// list passes on the pages of a proxy's only server, and joins those of named ones into one.
func (p *Proxy) list(ctx context.Context, a *asker, l listing, cursor string) (*result, error) {
	if b := p.only(); b != nil {
		return l.page(ctx, b, a, cursor)
	}
	if cursor != "" {
		return nil, errCursor
	}
	open, err := p.opened(ctx, l.feature)
	if err != nil {
		return nil, err
	}
	items, err := gather(ctx, p, open, func(ctx context.Context, b *backend) ([][]byte, error) { return b.listAll(ctx, a, l) })
	return listResult(l.member, slices.Concat(items...)), err
}

var errCursor = invalid("this cursor was not given here: the list has one page")

func listResult(member string, items [][]byte) *result {
	list := slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	return &result{members: mcplink.Members{member: list}, cacheable: true}
}

// maxPages ends a list that goes round in a circle.
const maxPages = 100

func (b *backend) listAll(ctx context.Context, a *asker, l listing) (items [][]byte, _ error) {
	var keys []string
	for cursor, pages := "", 0; pages == 0 || cursor != "" && pages < maxPages; pages++ {
		page, err := l.page(ctx, b, a, cursor)
		if err != nil {
			return nil, err
		}
		var entries []jsontext.Value
		_ = json.Unmarshal(page.members[l.member], &entries, mcplink.AsWritten) // What is no list has no items.
		for _, entry := range entries {
			members, err := mcplink.Split(entry)
			if err != nil {
				continue
			}
			keys = append(keys, members.Text(l.key))
			if l.feature == policy.FeaturePrompts {
				members[l.key] = jsontext.Value(jsonvalue.Encode(b.Name + Separator + members.Text(l.key)))
			}
			items = append(items, members.Join())
		}
		cursor = page.members.Text("nextCursor")
	}
	b.resources.Store(l.member, keys)
	return items, nil
}

// resourceOwner finds the one server that lists a URI, or else what is most like it within its scheme. No other is
// shown the URI. Its error is for the client.
func (p *Proxy) resourceOwner(ctx context.Context, a *asker, uri string) (*backend, error) {
	open, err := p.opened(ctx, policy.FeatureResources)
	if err != nil {
		return nil, err
	}
	if len(open) == 1 {
		return open[0], nil
	}
	if b := likeliest(open, uri); b != nil {
		return b, nil
	}
	for _, l := range []listing{resourceList, templateList} {
		if _, err := p.list(ctx, a, l, ""); err != nil {
			return nil, err
		}
	}
	if b := likeliest(open, uri); b != nil {
		return b, nil
	}
	return nil, invalid("no one server lists this resource")
}

// likeliest is nil if no server, or more than one, is.
func likeliest(backends []*backend, uri string) (owner *backend) {
	best := strings.IndexByte(uri, ':')
	for _, b := range backends {
		shared := -1
		for _, member := range []string{resourceList.member, templateList.member} {
			listed, _ := b.resources.Load(member)
			keys, _ := listed.([]string)
			for _, key := range keys {
				shared = max(shared, commonPrefix(key+"\x00", uri+"\x00"))
			}
		}
		if shared > best {
			owner, best = b, shared
		} else if shared == best {
			owner = nil
		}
	}
	return owner
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func (p *Proxy) readResource(ctx context.Context, r *mcp.ReadResourceRequest) (*result, error) {
	a, params := askerOf(ctx, r), *r.Params
	b, err := p.resourceOwner(ctx, a, params.URI)
	if err != nil {
		return nil, err
	}
	return forward(ctx, b, a, policy.FeatureResources, &params, (*mcp.ClientSession).ReadResource)
}

var errNoPrompt = invalid("no server has this prompt")

func (p *Proxy) getPrompt(ctx context.Context, r *mcp.GetPromptRequest) (*result, error) {
	params := *r.Params
	var b *backend
	b, params.Name = p.owner(params.Name)
	if b == nil {
		return nil, errNoPrompt
	}
	return forward(ctx, b, askerOf(ctx, r), policy.FeaturePrompts, &params, (*mcp.ClientSession).GetPrompt)
}

func (p *Proxy) complete(ctx context.Context, r *mcp.CompleteRequest) (_ *result, err error) {
	a, params, about := askerOf(ctx, r), *r.Params, *orEmpty(r.Params.Ref)
	b := p.only()
	switch {
	case b != nil:
	case about.URI != "":
		if b, err = p.resourceOwner(ctx, a, about.URI); err != nil {
			return nil, err
		}
	default:
		b, about.Name = p.owner(about.Name)
		if b == nil {
			return nil, errNoPrompt
		}
		params.Ref = &about
	}
	return forward(ctx, b, a, policy.FeatureCompletions, &params, (*mcp.ClientSession).Complete)
}
