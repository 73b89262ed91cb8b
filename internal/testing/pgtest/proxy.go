package pgtest

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Fault is what can happen to a COMMIT.
type Fault string

// The faults.
const (
	// SerializationFailure rolls the transaction back and answers with error 40001.
	SerializationFailure Fault = "serialization failure"
	// LostCommit breaks the connection before the server hears the COMMIT.
	LostCommit Fault = "lost commit"
	// LostAnswer breaks the connection once the server has committed.
	LostAnswer Fault = "lost answer"
)

// Proxy stands before a database server, which it reaches without TLS, and spoils chosen commits.
type Proxy struct {
	// URL leads through the proxy.
	URL string

	mu     sync.Mutex
	text   []byte
	faults []Fault
	// committed has the statements of recent transactions, and their round trips.
	committed []transaction
	delay     atomic.Int64
}

type transaction struct {
	statements []byte
	roundTrips int
}

// NewProxy runs until the test ends.
func NewProxy(t testing.TB, address string) *Proxy {
	t.Helper()
	through, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	server, query := through.Host, through.Query()
	query.Set("sslmode", "disable")
	through.Host, through.RawQuery = listener.Addr().String(), query.Encode()
	p := &Proxy{URL: through.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(client, server)
		}
	}()
	return p
}

// Fail lays one fault on each of the next transactions that run a statement with the text in it.
func (p *Proxy) Fail(text string, faults ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text, p.faults = []byte(text), faults
}

// Pending counts the faults that have yet to happen.
func (p *Proxy) Pending() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.faults)
}

// Delay adds so long to every round trip from now on.
func (p *Proxy) Delay(roundTrip time.Duration) { p.delay.Store(int64(roundTrip)) }

// RoundTrips counts those of the latest transaction that ran a statement with the text in it.
func (p *Proxy) RoundTrips(text string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, tx := range slices.Backward(p.committed) {
		if bytes.Contains(tx.statements, []byte(text)) {
			return tx.roundTrips
		}
	}
	return 0
}

func (p *Proxy) next(statements []byte, roundTrips int) (fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.committed = append(p.committed[max(0, len(p.committed)-255):], transaction{statements, roundTrips})
	if len(p.faults) > 0 && bytes.Contains(statements, p.text) {
		fault, p.faults = p.faults[0], p.faults[1:]
	}
	return fault
}

// readMessage gives a message whole. Only the first of a connection has no type byte.
func readMessage(from io.Reader, typeBytes int) ([]byte, error) {
	head := make([]byte, typeBytes+4)
	if _, err := io.ReadFull(from, head); err != nil {
		return nil, err
	}
	message := make([]byte, typeBytes+int(binary.BigEndian.Uint32(head[typeBytes:])))
	_, err := io.ReadFull(from, message[copy(message, head):])
	return message, err
}

func (p *Proxy) carry(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	spoil := make(chan Fault, 1)
	go answer(client, server, spoil)
	prepared := map[string]string{}
	var statements []byte
	roundTrips := 0
	for typeBytes := 0; ; typeBytes = 1 {
		message, err := readMessage(client, typeBytes)
		if err != nil {
			return
		}
		statement := statementIn(message, prepared)
		statements = append(statements, statement...)
		if message[0] == 'Q' || message[0] == 'S' { // The client waits for an answer to a query or a sync.
			roundTrips++
			time.Sleep(time.Duration(p.delay.Load()))
		}
		if statement == "COMMIT" {
			switch fault := p.next(statements, roundTrips); fault {
			case LostCommit:
				return
			case SerializationFailure:
				message, _ = (&pgproto3.Query{String: "ROLLBACK"}).Encode(nil) // It is short enough.
				fallthrough
			case LostAnswer:
				spoil <- fault
			}
		}
		if statement == "COMMIT" || statement == "ROLLBACK" {
			statements, roundTrips = nil, 0
		}
		if _, err := server.Write(message); err != nil {
			return
		}
	}
}

// statementIn gives the text of what a message runs, if anything. The driver sends a statement without
// arguments, such as COMMIT, as a simple query.
func statementIn(message []byte, prepared map[string]string) string {
	var (
		query pgproto3.Query
		parse pgproto3.Parse
		bind  pgproto3.Bind
	)
	switch body := message[5:]; {
	case message[0] == 'Q' && query.Decode(body) == nil:
		return query.String
	case message[0] == 'P' && parse.Decode(body) == nil:
		prepared[parse.Name] = parse.Query
	case message[0] == 'B' && bind.Decode(body) == nil:
		return prepared[bind.PreparedStatement]
	}
	return ""
}

func answer(client, server net.Conn, spoil <-chan Fault) {
	defer client.Close()
	for {
		message, err := readMessage(server, 1)
		if err != nil {
			return
		}
		select {
		case fault := <-spoil:
			if fault == LostAnswer {
				return
			}
			message, _ = (&pgproto3.ErrorResponse{Severity: "ERROR", Code: "40001", Message: "injected serialization failure"}).Encode(nil)
		default:
		}
		if _, err := client.Write(message); err != nil {
			return
		}
	}
}
