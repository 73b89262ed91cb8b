// Package preflight refuses settings under which writ could not keep a promise.
package preflight

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrUnsafe marks a refusal that waiting will not cure.
var ErrUnsafe = errors.New("unsafe setting")

func unsafef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsafe, fmt.Sprintf(format, args...))
}

const orChoose = "or choose plain text with --allow-plaintext"

// loopback resolves no names: what a name points at can change after it has been checked.
func loopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

// PlainListener refuses an address, to be listened on without TLS, that other machines could reach.
func PlainListener(what, address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("the %s address %q is not HOST:PORT", what, address)
	}
	if !loopback(host) {
		return unsafef("%s would listen on %s without TLS: give --tls-cert and --tls-key, %s", what, address, orChoose)
	}
	return nil
}

// PlainBus refuses a list of NATS servers of which one is on another machine and not reached through TLS.
func PlainBus(urls string) error {
	for address := range strings.SplitSeq(urls, ",") {
		server, err := url.Parse(strings.TrimSpace(address))
		if err != nil || server.Host == "" {
			return errors.New("a NATS server's URL must be like tls://HOST:4222")
		}
		if server.Scheme != "tls" && server.Scheme != "wss" && !loopback(server.Hostname()) {
			return unsafef("the bus at %s would be reached without TLS: use tls://, %s", server.Host, orChoose)
		}
	}
	return nil
}

// PlainCollector refuses to send traces to another machine without TLS.
func PlainCollector(address string) error {
	collector, err := url.Parse(address)
	if err != nil || collector.Host == "" || (collector.Scheme != "http" && collector.Scheme != "https") {
		return errors.New("the collector's URL must be like https://HOST:4318/v1/traces")
	}
	if collector.Scheme == "http" && !loopback(collector.Hostname()) {
		return unsafef("traces would go to %s without TLS: use https://, %s", collector.Host, orChoose)
	}
	return nil
}

// PlainDatabase refuses a database on another machine unless its certificate is verified. The driver's default
// falls back to plain text, and sslmode=require accepts any certificate.
func PlainDatabase(address string) error {
	config, err := parseDatabase(address)
	if err != nil {
		return err
	}
	for _, way := range append(config.Fallbacks, &pgconn.FallbackConfig{Host: config.Host, TLSConfig: config.TLSConfig}) {
		verified := way.TLSConfig != nil && (!way.TLSConfig.InsecureSkipVerify || way.TLSConfig.VerifyPeerCertificate != nil)
		if !verified && !loopback(way.Host) && !strings.HasPrefix(way.Host, "/") {
			return unsafef("the database at %s would be reached without verified TLS: add sslmode=verify-full to its URL, %s", way.Host, orChoose)
		}
	}
	return nil
}
