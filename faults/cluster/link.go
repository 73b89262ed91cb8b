package cluster

import (
	"io"
	"net"
	"strings"
	"sync"
)

// Link carries connections, and can be cut.
type Link struct {
	listeners []net.Listener
	// open is held for writing while the link is cut.
	open sync.RWMutex
}

// forward gives a URL that leads to the first of some that takes a connection.
func (l *Link) forward(urls ...string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	l.listeners = append(l.listeners, listener)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(near, urls)
		}
	}()
	scheme, _, _ := strings.Cut(urls[0], "://")
	return scheme + "://" + listener.Addr().String(), nil
}

func (l *Link) carry(near net.Conn, urls []string) {
	defer near.Close()
	_, target, _ := strings.Cut(urls[0], "://")
	far, err := net.Dial("tcp", target)
	if err != nil && len(urls) > 1 {
		l.carry(near, urls[1:])
	}
	if err != nil {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(gate{l, far}, near) // Either end may close.
	}()
	_, _ = io.Copy(gate{l, near}, far)
}

type gate struct {
	link *Link
	to   io.Writer
}

func (g gate) Write(data []byte) (int, error) {
	g.link.open.RLock()
	g.link.open.RUnlock() //nolint:staticcheck // Passing the gate is all there is to do.
	return g.to.Write(data)
}

// Cut holds all traffic, as a broken network does: neither end is told.
func (l *Link) Cut() { l.open.Lock() }

// Mend delivers what was held, to whoever is still connected.
func (l *Link) Mend() { l.open.Unlock() }

func (l *Link) close() {
	for _, listener := range l.listeners {
		_ = listener.Close()
	}
}
