package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
)

// web posts JSON over one kept-alive connection per caller. It does less than net/http's client, which would
// take as much of the machine as the servers do. writ and OPA both get it.
type web struct {
	address string
	head    string
	conns   [callers]*bufio.ReadWriter
}

func (b *session) newWeb(url, path, headers string) (*web, error) {
	w := &web{address: strings.TrimPrefix(url, "http://")}
	w.head = "POST " + path + " HTTP/1.1\r\nHost: " + w.address + "\r\nContent-Type: application/json\r\n" + headers
	for i := range w.conns {
		conn, err := net.Dial("tcp", w.address)
		if err != nil {
			return nil, err
		}
		b.stops = append(b.stops, func() { _ = conn.Close() })
		w.conns[i] = bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))
	}
	return w, nil
}

func post[Reply any](w *web, caller int, body []byte) (reply Reply, err error) {
	conn := w.conns[caller]
	fmt.Fprintf(conn, "%sContent-Length: %d\r\n\r\n%s", w.head, len(body), body)
	if err := conn.Flush(); err != nil {
		return reply, err
	}
	response, err := http.ReadResponse(conn.Reader, nil)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return reply, err
	}
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s: %.200s", response.Status, body)
	}
	err = json.Unmarshal(body, &reply)
	return reply, err
}
