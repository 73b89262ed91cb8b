// Package apply brings a scope's providers, credentials and webhooks into line with a file.
package apply

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Section is one of a file's lists.
type Section string

// The sections.
const (
	Providers   Section = "providers"
	Credentials Section = "credentials"
	Webhooks    Section = "webhooks"
)

// File is what a scope should have, with the secrets that it names filled in.
type File struct {
	providers   []*writv1.ProviderCreateRequest
	credentials []credential
	webhooks    []*writv1.WebhookCreateRequest
	// has holds the sections that were written, even if empty.
	has map[Section]bool
}

type credential struct {
	*writv1.CredentialCreateRequest
	// tokenFile is where its token is written, unless it has a provider.
	tokenFile string
}

func callerName(role writv1.Role, name string) string {
	return string(writv1.Caller{Role: role, Name: name}.LogName())
}

// ReadText gives a file's text without the space around it.
type ReadText func(path string) (string, error)

type parser struct {
	dir  string
	read ReadText
	// taken holds each name and token file that has been seen, after its sort.
	taken map[[2]string]bool
}

// Parse reports every problem of a file at once. Paths in it are relative to its folder.
func Parse(path, text string, read ReadText) (*File, error) {
	var report yamldoc.Report
	p := parser{dir: filepath.Dir(path), read: read, taken: map[[2]string]bool{}}
	root := report.Parse(path, text).Fields(string(Providers), string(Credentials), string(Webhooks))
	f := &File{has: map[Section]bool{}}
	items := func(section Section) []yamldoc.Node {
		node := root.Get(string(section))
		f.has[section] = node.Present()
		return node.Items()
	}
	for _, item := range items(Credentials) {
		f.credentials = append(f.credentials, p.credential(item))
	}
	var forPeople writv1.ProviderName
	for _, item := range items(Providers) {
		provider := p.provider(item)
		switch {
		case slices.ContainsFunc(f.credentials, func(c credential) bool { return c.Provider == provider.Name }):
			f.providers = append(f.providers, provider)
		case forPeople != "":
			item.Errorf("no credential names %s or %s, and only one provider can vouch for people", forPeople, provider.Name)
		default: // It goes first, since the oldest provider that no credential names yet vouches for people.
			forPeople, f.providers = provider.Name, slices.Insert(f.providers, 0, provider)
		}
	}
	for _, item := range items(Webhooks) {
		f.webhooks = append(f.webhooks, p.webhook(item))
	}
	return f, report.Err()
}

func (p parser) provider(item yamldoc.Node) *writv1.ProviderCreateRequest {
	fields := item.Fields("name", "issuer", "audience", "id_claim", "attributes")
	request := &writv1.ProviderCreateRequest{
		Name: writv1.ProviderName(fields.Get("name").Text()), Issuer: fields.Get("issuer").Text(), Audience: fields.Get("audience").Text(),
		IdClaim:    cmp.Or(writv1.ClaimName(fields.Get("id_claim").Text()), "sub"),
		Attributes: yamldoc.Texts[writv1.ClaimName](fields.Get("attributes").Items()),
	}
	validate(item, request, string(request.Name))
	p.once(item, "provider", string(request.Name))
	return request
}

func (p parser) credential(item yamldoc.Node) credential {
	fields := item.Fields("role", "name", "tools", "tasks", "ttl", "provider", "claims", "token_file")
	c := credential{CredentialCreateRequest: &writv1.CredentialCreateRequest{
		Role: writv1.Role(fields.Get("role").Text()), Name: fields.Get("name").Text(),
		Tools:    set(yamldoc.Texts[writv1.ToolName](fields.Get("tools").SomeItems())),
		Tasks:    set(yamldoc.Texts[writv1.TaskName](fields.Get("tasks").SomeItems())),
		Provider: writv1.ProviderName(fields.Get("provider").Text()),
	}}
	fields.Get("ttl").Into(&c.TTL)
	if claims := fields.Get("claims"); claims.Present() {
		c.Claims = jsonvalue.Encode(claims.JSON())
	}
	if file := fields.Get("token_file").Text(); file != "" {
		c.tokenFile = p.path(file)
		p.once(item, "token file", c.tokenFile)
	}
	switch {
	case (c.Provider == "") == (c.tokenFile == ""):
		item.Errorf("a credential needs either provider, or token_file to say where its token is written")
	case (c.Provider == "") != (c.Claims == nil):
		item.Errorf("provider and claims go together")
	case (c.Role == writv1.RoleTool) != (c.Tools != nil):
		item.Errorf(`a tool host must list its tools, or "*" for all, and no other role has any`)
	}
	validate(item, c.CredentialCreateRequest, c.Name)
	p.once(item, "credential", callerName(c.Role, c.Name))
	return c
}

func (p parser) webhook(item yamldoc.Node) *writv1.WebhookCreateRequest {
	fields := item.Fields("name", "url", "kinds", "format", "secret")
	request := &writv1.WebhookCreateRequest{
		Name: fields.Get("name").Text(), URL: p.secret(fields.Need("url")), Secret: p.secret(fields.Get("secret")), Replace: true,
		Kinds: yamldoc.Texts[writv1.EventKind](fields.Get("kinds").Items()), Format: writv1.WebhookFormat(fields.Get("format").Text()),
	}
	if request.Format != writv1.WebhookSlack && !fields.Get("secret").Present() {
		item.Errorf("a json webhook needs secret, with which its receiver verifies it")
	}
	if request.URL != "" { // Otherwise the cause has been reported.
		validate(item, request, request.Name)
	}
	p.once(item, "webhook", request.Name)
	return request
}

// secret reads {env: NAME} or {file: PATH}. No error repeats a value that was written in its place.
func (p parser) secret(node yamldoc.Node) writv1.Token {
	if !node.Present() {
		return ""
	}
	if !node.IsMapping() || len(node.Entries()) != 1 {
		node.Errorf("this is a secret, so write {env: NAME} or {file: PATH} and keep it out of this file")
		return ""
	}
	fields := node.Fields("env", "file")
	if name := fields.Get("env"); name.Present() {
		value := os.Getenv(name.Text())
		if value == "" {
			name.Errorf("this environment variable is not set")
		}
		return writv1.Token(value)
	}
	file := fields.Get("file")
	value, err := p.read(p.path(file.Text()))
	if err != nil {
		file.Errorf("%v", err)
	}
	return writv1.Token(value)
}

func (p parser) path(written string) string {
	if filepath.IsAbs(written) {
		return filepath.Clean(written)
	}
	return filepath.Join(p.dir, written)
}

func (p parser) once(item yamldoc.Node, sort, name string) {
	if p.taken[[2]string{sort, name}] {
		item.Errorf("the %s %s is given twice", sort, name)
	}
	p.taken[[2]string{sort, name}] = true
}

func validate(item yamldoc.Node, request proto.Message, name string) {
	if err := api.Validate(request); err != nil {
		item.Errorf("%s", writv1.AsFailure(err).Message)
	} else if !writv1.ValidName(name) {
		item.Errorf("name must be up to %d letters, digits, _ and -", writv1.MaxNameLength)
	}
}

func set[T ~string](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }
