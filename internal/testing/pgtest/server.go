// Package pgtest runs a throw-away PostgreSQL on loopback, for tests, benchmarks and the local cluster.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrMissing means that PostgreSQL is not installed.
var ErrMissing = errors.New("PostgreSQL is not installed: found no initdb on PATH or under /usr/lib/postgresql")

// Server is a PostgreSQL in a temporary folder, with its default settings unless told otherwise.
type Server struct {
	// URL connects as the superuser.
	URL string

	bin, dir string
	args     []string
	process  *exec.Cmd
}

// Start makes a new cluster and starts it. Each setting is "name=value".
func Start(settings ...string) (*Server, error) {
	bin, err := findBin()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	_ = listener.Close()
	dir, err := os.MkdirTemp("", "writ-pg-")
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable", bin: bin, dir: dir}
	s.args = []string{"-D", dir, "-h", "127.0.0.1", "-p", port, "-k", ""}
	for _, setting := range settings {
		s.args = append(s.args, "-c", setting)
	}
	if err = s.initialize(); err == nil {
		err = s.Restart()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func findBin() (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		return "", ErrMissing
	}
	return filepath.Dir(path), nil
}

func (s *Server) initialize() error {
	initdb, err := s.command("initdb", "-D", s.dir, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	if err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, output)
	}
	return nil
}

func (s *Server) command(name string, args ...string) (*exec.Cmd, error) {
	command := exec.Command(filepath.Join(s.bin, name), args...)
	command.Dir = s.dir
	return command, unprivileged(command, s.dir)
}

// Restart starts the server after Crash, on the same port, and waits until it answers.
func (s *Server) Restart() (err error) {
	if s.process, err = s.command("postgres", s.args...); err == nil {
		err = s.process.Start()
	}
	if err != nil {
		s.process = nil
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, s.URL)
		if err == nil {
			return conn.Close(ctx)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("PostgreSQL did not start: %w", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// PID is the process id of the postmaster.
func (s *Server) PID() int { return s.process.Process.Pid }

// Crash stops the server at once, with no checkpoint.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(immediateShutdown)
		_ = s.process.Wait()
		s.process = nil
	}
}

// Close stops the server and removes its data.
func (s *Server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}

// UseTLS restarts the server with a certificate and its key, in PEM.
func (s *Server) UseTLS(cert, key []byte) error {
	s.Crash()
	for name, text := range map[string][]byte{"server.crt": cert, "server.key": key} {
		path := filepath.Join(s.dir, name)
		if err := errors.Join(os.WriteFile(path, text, 0o600), unprivileged(&exec.Cmd{}, path)); err != nil {
			return err
		}
	}
	s.args = append(s.args, "-c", "ssl=on")
	return s.Restart()
}
