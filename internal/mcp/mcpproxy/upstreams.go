package mcpproxy

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/proto/writv1"
)

// Upstream is a server that the gateway offers at /mcp/NAME to the agents of one scope.
type Upstream struct {
	Name  string
	Scope writv1.Scope
	// Config lacks its Authority and its Log.
	Config
	// Guard is nil for a server that is reached over HTTP.
	Guard *pathguard.Guard
}

// inherited is all that a command gets of the gateway's environment, which holds other services' secrets.
var inherited = strings.Fields("PATH HOME LANG LC_ALL TZ TMPDIR USER SYSTEMROOT TEMP USERPROFILE APPDATA")

// ReadUpstreams reads the gateway's file of servers. secret and fixed are writ's other files, as a guard has them.
func ReadUpstreams(path string, secret, fixed []string) ([]Upstream, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	secret, fixed = absolute(append(secret, path)), absolute(fixed)
	var report yamldoc.Report
	var upstreams []Upstream
	file := report.Parse(path, string(text)).Fields("version", "upstreams")
	file.Get("version").Choice("version", "1")
	for _, entry := range file.Need("upstreams").Entries() {
		u := readUpstream(entry)
		for _, other := range upstreams {
			prefix, taken := u.Servers[0].Prefix, other.Servers[0].Prefix
			if other.Scope == u.Scope && (strings.HasPrefix(prefix, taken) || strings.HasPrefix(taken, prefix)) {
				entry.Key.Errorf("%s and %s share the scope %s, so each needs a prefix of its own, such as %q: otherwise a ticket for one's tool would call the other's of that name", other.Name, u.Name, u.Scope, u.Name+".")
			}
		}
		if u.Servers[0].Link.Command != nil {
			u.Guard = &pathguard.Guard{Secret: secret, Fixed: fixed}
		}
		upstreams = append(upstreams, u)
	}
	if err := report.Err(); err != nil || upstreams != nil {
		return upstreams, err
	}
	return nil, fmt.Errorf("%s lists no upstreams", path)
}

func absolute(paths []string) (found []string) {
	for _, path := range paths {
		if full, err := filepath.Abs(path); err == nil && path != "" {
			found = append(found, full)
		}
	}
	return found
}

// CheckPrefix refuses what cannot go before a tool's name.
func CheckPrefix(prefix string) error {
	if name, dotted := strings.CutSuffix(prefix, "."); prefix != "" && (!dotted || !writv1.ToolName(name).Valid()) {
		return fmt.Errorf(`the prefix %.80q is not a name and a dot, such as "files."`, prefix)
	}
	return nil
}

func readUpstream(entry yamldoc.Entry) Upstream {
	fields := entry.Value.Fields("scope", "prefix", "command", "env", "url", "headers", "timeout", "wait")
	u := Upstream{Name: entry.Name, Scope: writv1.DefaultScope}
	if !writv1.ValidName(u.Name) {
		entry.Key.Errorf("an upstream's name has only letters, digits, _ and -")
	}
	var server Server
	var err error
	if scope := fields.Get("scope"); scope.Present() {
		if u.Scope, err = writv1.ParseScope(scope.Text()); err != nil {
			scope.Errorf("%s", writv1.AsFailure(err).Message)
		}
	}
	server.Prefix = fields.Get("prefix").Text()
	if err := CheckPrefix(server.Prefix); err != nil {
		fields.Get("prefix").Errorf("%v", err)
	}
	var timeout, wait writv1.Duration
	fields.Get("timeout").Into(&timeout)
	fields.Get("wait").Into(&wait)
	server.Link.Timeout, u.Wait = timeout.Std(), wait.Std()

	switch command, address := fields.Get("command"), fields.Get("url"); {
	case command.Present() == address.Present():
		entry.Key.Errorf("an upstream has either a command or a url")
	case command.Present():
		fields.Get("headers").Errorf("headers go with a url; a command has env")
		for _, word := range command.SomeItems() {
			server.Link.Command = append(server.Link.Command, expand(word))
		}
		for _, name := range inherited {
			if value, set := os.LookupEnv(name); set {
				server.Link.Env = append(server.Link.Env, name+"="+value)
			}
		}
		for _, variable := range fields.Get("env").Entries() {
			server.Link.Env = append(server.Link.Env, variable.Name+"="+expand(variable.Value))
		}
		server.Link.Stderr = os.Stderr
	default:
		fields.Get("env").Errorf("env goes with a command; a url has headers")
		server.Link.URL, server.Link.Header = expand(address), http.Header{}
		if parsed, err := url.Parse(server.Link.URL); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			address.Errorf("a url begins with http:// or https:// and a host")
		}
		for _, header := range fields.Get("headers").Entries() {
			value := expand(header.Value)
			if !httpguts.ValidHeaderFieldName(header.Name) || !httpguts.ValidHeaderFieldValue(value) {
				header.Key.Errorf("this header's name or value holds a character that HTTP does not allow")
			}
			server.Link.Header.Set(header.Name, value)
		}
	}
	u.Servers = []Server{server}
	return u
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// expand fills in ${NAME} from the gateway's environment.
func expand(n yamldoc.Node) string {
	return variable.ReplaceAllStringFunc(n.Text(), func(written string) string {
		value, set := os.LookupEnv(written[2 : len(written)-1])
		if !set {
			n.Errorf("the variable %s is not set", written)
		}
		return value
	})
}
