package mcpconfig

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/joho/godotenv"

	"github.com/writ/writ/internal/mcp/mcpauth"
	"github.com/writ/writ/internal/mcp/mcplink"
)

// word is text that people also write as a number or a boolean.
type word string

func (w *word) UnmarshalJSON(text []byte) error {
	switch jsontext.Value(text).Kind() {
	case '"', 'n':
		return json.Unmarshal(text, (*string)(w))
	case '{', '[':
		return errors.New("expected text")
	}
	*w = word(text)
	return nil
}

// entry is a server as any of the clients describes it.
type entry struct {
	Type    string          `json:"type"`
	Command word            `json:"command"`
	Args    []word          `json:"args"`
	Env     map[string]word `json:"env"`
	EnvFile word            `json:"envFile"`
	Cwd     word            `json:"cwd"`

	URL     word            `json:"url"`
	Headers map[string]word `json:"headers"`
	OAuth   struct {
		ID   word `json:"clientId"`
		Port int  `json:"callbackPort"`
	} `json:"oauth"`
	Auth struct {
		ID     word `json:"CLIENT_ID"`
		Secret word `json:"CLIENT_SECRET"`
	} `json:"auth"`

	Disabled bool `json:"disabled"`
	// Moving a server that has one of these would lose a protection, or its way of signing in.
	Sandbox       bool           `json:"sandboxEnabled"`
	DisabledTools []string       `json:"disabledTools"`
	HeadersHelper jsontext.Value `json:"headersHelper"`
}

func readEntry(text jsontext.Value) (e entry, _ error) {
	err := json.Unmarshal(text, &e, mcplink.AsWritten)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return e, fmt.Errorf("its entry has another kind of value than clients take, at %q", wrong.JSONPointer)
	}
	switch {
	case err != nil:
		return e, err
	case (e.Command == "") == (e.URL == ""):
		return e, errors.New("its entry needs either a command or a url")
	case !slices.Contains([]string{"", "stdio", "local", "http", "streamable-http", "streamableHttp", "sse"}, e.Type):
		return e, fmt.Errorf("writ does not have the transport %.40q", e.Type)
	case e.Sandbox || len(e.DisabledTools) > 0 || e.HeadersHelper != nil:
		return e, errors.New("writ cannot stand in for its sandboxEnabled, disabledTools or headersHelper")
	}
	return e, nil
}

// isProxy reports whether the entry is writ itself, and then with which session.
func (e entry) isProxy() (session string, is bool) {
	if len(e.Args) < 2 || e.Args[0] != "mcp" || e.Args[1] != "run" || !slices.Contains(e.Args, "--policy") && !slices.Contains(e.Args, "--servers") {
		return "", false
	}
	if i := slices.Index(e.Args, "--servers"); i >= 0 && i+1 < len(e.Args) {
		return string(e.Args[i+1]), true
	}
	return "", true
}

var variable = regexp.MustCompile(`\$\{[^{}"]+\}`)

// carrier names the variable of the proxy's own entry in which the client fills in one that only it knows, such as
// ${input:key}. No server inherits a variable whose name begins with WRIT_.
func carrier(written string) string {
	sum := sha256.Sum256([]byte(written))
	return fmt.Sprintf("WRIT_VALUE_%X", sum[:4])
}

// expander fills in variables as a client does.
type expander struct {
	client  Client
	project string
}

func (x expander) expand(text word) string {
	if x.client == ClaudeDesktop {
		return string(text)
	}
	return variable.ReplaceAllStringFunc(string(text), func(written string) string {
		if value, given := os.LookupEnv(carrier(written)); given && value != written {
			return value
		}
		name := written[2 : len(written)-1]
		if x.client == ClaudeCode {
			name, fallback, hasFallback := strings.Cut(name, ":-")
			if value, set := os.LookupEnv(name); set || hasFallback {
				return cmp.Or(value, fallback)
			}
			return written
		}
		if name, fromEnvironment := strings.CutPrefix(name, "env:"); fromEnvironment {
			return os.Getenv(name)
		}
		home, _ := os.UserHomeDir()
		project, _ := filepath.Abs(x.project)
		separator := string(filepath.Separator)
		known := map[string]string{
			"userHome": home, "workspaceFolder": project, "workspaceFolderBasename": filepath.Base(project), "pathSeparator": separator, "/": separator,
		}
		return cmp.Or(known[name], written)
	})
}

// link says how to reach the server. tokens is the folder of mcpauth's accounts.
func (x expander) link(e entry, tokens string) (mcplink.Server, error) {
	if e.URL != "" {
		return x.remote(e, tokens)
	}
	server := mcplink.Server{Command: []string{x.expand(e.Command)}, Env: os.Environ(), Dir: cmp.Or(x.expand(e.Cwd), x.project)}
	if _, err := os.Stat(server.Command[0]); err != nil && e.Args == nil && x.client == Cursor && strings.TrimSpace(server.Command[0]) != "" {
		server.Command = strings.Fields(server.Command[0]) // Cursor takes a whole command line.
	}
	for _, argument := range e.Args {
		server.Command = append(server.Command, x.expand(argument))
	}
	if !filepath.IsAbs(server.Dir) {
		server.Dir = filepath.Join(x.project, server.Dir)
	}
	variables := map[string]string{}
	if file := x.expand(e.EnvFile); file != "" {
		if !filepath.IsAbs(file) {
			file = filepath.Join(x.project, file)
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return server, fmt.Errorf("its envFile: %w", err)
		}
		if variables, err = godotenv.Unmarshal(strings.TrimPrefix(string(text), "\ufeff")); err != nil {
			return server, fmt.Errorf("its envFile %s has a line that is not NAME=VALUE", file) // The cause quotes secrets.
		}
	}
	for name, value := range e.Env {
		variables[name] = x.expand(value)
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		server.Env = append(server.Env, name+"="+variables[name])
	}
	return server, nil
}

func (x expander) remote(e entry, tokens string) (mcplink.Server, error) {
	server, err := Remote(x.expand(e.URL), tokens)
	if err != nil {
		return server, err
	}
	server.SSE, server.Header = e.Type == "sse" || e.Type == "" && server.SSE, http.Header{}
	server.Account.Client = mcpauth.Client{ID: x.expand(cmp.Or(e.OAuth.ID, e.Auth.ID)), Secret: x.expand(e.Auth.Secret), Port: e.OAuth.Port}
	for name, value := range e.Headers {
		server.Header.Set(name, x.expand(value))
	}
	if server.Header.Get("Authorization") != "" {
		server.Account = nil
	}
	return server, nil
}

// Remote says how to reach a server that is known only by its URL.
func Remote(address, tokens string) (mcplink.Server, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return mcplink.Server{}, errors.New("a server's URL begins with http:// or https:// and a host")
	}
	return mcplink.Server{URL: address, SSE: strings.HasSuffix(parsed.Path, "/sse"), Account: &mcpauth.Account{Folder: tokens, URL: address}}, nil
}
