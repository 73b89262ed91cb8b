// Package provision makes the keys, certificates and NATS configuration of a cluster.
package provision

import (
	"bytes"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"text/template"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// The files of a cluster's folder, beside a .pem and a .key for each of the names below them.
const (
	BusSecretFile  = "bus.secret"
	AdminTokenFile = "admin.token"
	AuditKeyFile   = "audit.secret"
	PasswordFile   = "database.password"
	PassFile       = "database.pgpass"
	NATSConfigFile = "nats.conf"
	// GuestConfigFile takes the place of NATSConfigFile for NATS servers that exist already.
	GuestConfigFile = "writ.conf"

	Authority = "ca"
	NATS      = "nats"
	Writ      = "writ"
	Database  = "database"
)

// Plan names a cluster's machines. Every certificate is also good for loopback.
type Plan struct {
	// NATS lists the servers as HOST, or as HOST:PORT where they do not reach each other on port 6222.
	NATS []string
	// ExistingNATS says that the servers have a configuration and certificates of their own. NATS is then ignored.
	ExistingNATS bool
	// Writ lists the names under which the gateway and the monitoring ports are reached.
	Writ []string
	// Database lists the names of the database server.
	Database []string
}

//go:embed *.conf.tmpl
var templateFiles embed.FS

var templates = template.Must(template.ParseFS(templateFiles, "*.conf.tmpl"))

// Write makes the files that dir lacks, brings the NATS configuration up to date, and lists what it wrote.
// It never replaces a secret, so to renew one, remove it first.
func Write(dir string, plan Plan) (written []string, err error) {
	hosts, routes, err := plan.servers()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f := &folder{dir: dir}
	secret := f.secret(BusSecretFile, string(bus.NewSecret()))
	f.secret(AdminTokenFile, writv1.NewRootToken().Reveal())
	f.secret(AuditKeyFile, rand.Text()+rand.Text())
	password := f.secret(PasswordFile, rand.Text())
	if pass := fmt.Appendf(nil, "*:*:*:*:%s\n", bytes.TrimSpace(password)); f.read(PassFile) == nil || slices.Contains(f.written, PasswordFile) {
		f.write(PassFile, pass)
	}
	authority := f.certificate(Authority, nil, nil)
	if !plan.ExistingNATS {
		f.certificate(NATS, hosts, authority)
	}
	f.certificate(Writ, plan.Writ, authority)
	f.certificate(Database, plan.Database, authority)
	if f.err != nil {
		return f.written, f.err
	}
	parsed, err := bus.ParseSecret(string(secret))
	if err != nil {
		return f.written, fmt.Errorf("%s: %w", BusSecretFile, err)
	}
	name, accounts := NATSConfigFile, parsed.ServerConfig()
	if plan.ExistingNATS {
		name, accounts = GuestConfigFile, parsed.GuestConfig()
	}
	var config bytes.Buffer
	f.err = templates.ExecuteTemplate(&config, name+".tmpl", struct {
		Routes   []string
		Accounts string
	}{routes, accounts})
	if !bytes.Equal(f.read(name), config.Bytes()) {
		f.write(name, config.Bytes())
	}
	return f.written, f.err
}

var hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

func (p Plan) servers() (hosts, routes []string, err error) {
	if len(p.NATS) < 3 && !p.ExistingNATS {
		return nil, nil, fmt.Errorf("a cluster needs at least 3 NATS servers, and %d are named", len(p.NATS))
	}
	for _, server := range p.NATS {
		host, port, err := net.SplitHostPort(server)
		if err != nil {
			host, port = server, "6222"
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, nil, fmt.Errorf("%q is neither HOST nor HOST:PORT", server)
		}
		hosts, routes = append(hosts, host), append(routes, net.JoinHostPort(host, port))
	}
	for _, names := range [][]string{hosts, p.Writ, p.Database} {
		for _, name := range names {
			if net.ParseIP(name) == nil && !hostName.MatchString(name) {
				return nil, nil, fmt.Errorf("%q is neither a host name nor an IP address", name)
			}
		}
	}
	return hosts, routes, nil
}

// folder does nothing more after its first error.
type folder struct {
	dir     string
	written []string
	err     error
}

// read gives nil for a file that does not exist.
func (f *folder) read(name string) []byte {
	text, err := os.ReadFile(filepath.Join(f.dir, name))
	if f.err == nil && !errors.Is(err, fs.ErrNotExist) {
		f.err = err
	}
	return text
}

func (f *folder) write(name string, text []byte) {
	if f.err == nil {
		f.err, f.written = os.WriteFile(filepath.Join(f.dir, name), text, 0o600), append(f.written, name)
	}
}

func (f *folder) secret(name, fresh string) []byte {
	text := f.read(name)
	if text == nil {
		text = []byte(fresh + "\n")
		f.write(name, text)
	}
	return text
}
