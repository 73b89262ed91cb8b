package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/platform/pack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (s stock) sendPack(op writv1.OpName, version string, body []byte) *nats.Msg {
	s.d.t.Helper()
	reply, err := s.RequestMsg(&nats.Msg{Subject: api.OpSubject(s.caller, op), Data: body, Header: nats.Header{api.HeaderPack: {version}}}, 20*time.Second)
	equal(s.d, "the error", err, nil)
	return reply
}

// packOf takes the fields of each request.
func packOf(bodies ...string) []byte {
	var p writv1.Pack
	for _, body := range bodies {
		p.Bodies = append(p.Bodies, []byte("{"+body+"}"))
	}
	encoded, _ := p.MarshalVT()
	return encoded
}

func TestEachRequestOfAPackIsAnsweredAsItWouldBeAlone(t *testing.T) {
	run(t, func(d desk) {
		h, once := d.issue("desk", oneBook), d.issue("desk", oneBook+`,"uses":1`)
		var replies writv1.Pack
		equal(d, "the error", writv1.DecodeBinary(d.dial(d.Token(writv1.RoleTool, "books", "get_book")).sendPack("verify", "1", packOf(
			h.call("get_book", bookOne), `"cap_id":`, h.call("get_book", `{"book":"2"}`), h.call("lend_book", bookOne),
			once.call("get_book", bookOne), once.call("get_book", bookOne),
		)).Data, &replies), nil)
		slices.Sort(replies.Failed)
		equal(d, "the failures", fmt.Sprint(replies.Failed), "[1 3]")
		for i, want := range []string{"ok", "invalid_request", "resource_denied", "forbidden", "ok", "exhausted"} {
			if !bytes.Contains(replies.Bodies[i], []byte(`"`+want+`"`)) {
				d.t.Errorf("reply %d is %s, not %s", i, replies.Bodies[i], want)
			}
		}

		open := ann
		if reply := d.dial(d.Token(writv1.RoleAgent, "desk")).sendPack("thread.open", "1", packOf(open, open)); bytes.Count(reply.Data, []byte(`"forbidden"`)) != 2 {
			d.t.Errorf("an agent's pack got %s", reply.Data)
		}
	})
}

func TestABadPackIsRefusedWhole(t *testing.T) {
	run(t, func(d desk) {
		app, open := d.dial(d.Token(writv1.RoleApp, "web")), ann
		for cause, reply := range map[string]*nats.Msg{
			"must be 1":           app.sendPack("thread.open", "2", packOf(open)),
			"with a request":      app.sendPack("thread.open", "1", nil),
			"a binary Pack":       app.sendPack("thread.open", "1", []byte(open)),
			"and nothing else":    app.sendPack("thread.open", "1", append(packOf(open), 15<<3, 1)),
			"does not take packs": app.sendPack("ticket.list", "1", packOf("")),
			"the limit is 64":     app.sendPack("thread.open", "1", packOf(slices.Repeat([]string{open}, pack.MaxRequests+1)...)),
			"requests of 8 KiB":   app.sendPack("thread.open", "1", packOf(strings.Repeat(" ", 1<<20))),
		} {
			if reply.Header.Get(api.HeaderError) == "" || !strings.Contains(string(reply.Data), cause) {
				d.t.Errorf("want a failure that says %q, got %s", cause, reply.Data)
			}
		}
	})
}
