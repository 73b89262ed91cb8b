package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/platform/batch"
	"github.com/writ/writ/internal/platform/monitor"
	"github.com/writ/writ/internal/platform/pack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Request is a call that a Server has admitted.
type Request struct {
	Caller writv1.Caller
	Watch  *monitor.Request

	server   *Server
	conn     *nats.Conn
	op       *api.Spec
	message  *nats.Msg
	encoding api.Encoding
	body     []byte
	// held is the memory that the request keeps alive, which in a pack is all of it.
	held int
	// replies is set if the request came in a pack, at that place.
	replies *pack.Replies
	place   int
	// lane is where the request is counted, if it is.
	lane lane
}

func (s *Server) newRequest(conn *nats.Conn, op *api.Spec, message *nats.Msg) *Request {
	encoding := api.Encoding(message.Header.Get(api.HeaderContentType) == api.ContentProtobuf)
	return &Request{server: s, conn: conn, op: op, message: message, encoding: encoding, body: message.Data, held: len(message.Data)}
}

// begin makes the server wait for the request's Reply.
func (r *Request) begin() *Request {
	r.server.running.Add(1)
	r.Watch = r.server.bus.Watch(r.op, r.message.Header)
	return r
}

// Size is the length of the body.
func (r *Request) Size() int { return len(r.body) }

// Decode reads and validates the body.
func (r *Request) Decode(into proto.Message) error {
	body := r.body
	if b := r.server.bus; r.conn == b.Services && r.replies == nil && r.message.Header.Get(headerMore) != "" {
		ctx, cancel := context.WithTimeout(context.Background(), Timeout)
		defer cancel()
		if err := b.join(ctx, r.message); err != nil {
			return err
		}
		body = r.message.Data
	}
	return r.encoding.DecodeRequest(body, into)
}

// serve answers in another goroutine.
func (r *Request) serve(handler func(context.Context) (proto.Message, error)) {
	batch.Go(func() { r.answer(handler) })
}

func (r *Request) answer(handler func(context.Context) (proto.Message, error)) {
	ctx, cancel := context.WithTimeout(r.Watch.Context(context.Background()), max(Timeout, r.op.Patience))
	defer cancel()
	var reply proto.Message
	err := r.server.bus.Guard(func() (err error) {
		reply, err = handler(ctx)
		return err
	})
	r.Reply(reply, err)
}

// Reply answers with a message, or with err if there is one. A refusal is recorded first, which blocks.
func (r *Request) Reply(reply proto.Message, err error) {
	s := r.server
	defer s.running.Done()
	if r.lane != (lane{}) {
		defer s.load.leave(r.lane, r.held)
	}
	var body []byte
	if err == nil {
		body, err = r.encoding.Encode(reply)
	}
	if r.replies == nil {
		r.Watch.End(r.Caller.Scope, r.send(body, err))
		return
	}
	if err != nil {
		body = api.EncodeFailure(r.failure(err))
	}
	r.Watch.End(r.Caller.Scope, err)
	if all, last := r.replies.Put(r.place, body, err != nil); last {
		_ = r.send(all, nil)
	}
}

// send publishes the body, or else the failure, which it returns.
func (r *Request) send(body []byte, err error) error {
	b, out := r.server.bus, &nats.Msg{Subject: r.message.Reply, Data: body}
	if err == nil && r.conn == b.Services {
		err = b.split(out)
	}
	if err == nil && len(out.Data) > api.MaxMessageBytes {
		err = writv1.TooLarge.Errorf("the reply has %d bytes and a message holds %d: ask for less, or use HTTP", len(out.Data), api.MaxMessageBytes)
	}
	if err != nil {
		failure := r.failure(err)
		out.Data, out.Header = api.EncodeFailure(failure), nats.Header{api.HeaderError: {string(failure.Code)}}
	}
	if err := r.conn.PublishMsg(out); err != nil {
		b.Log.Warn().Err(err).Str("op", string(r.op.Name)).Msg("could not reply")
	}
	return err
}

// failure is what the caller may know of an error. The cause of a fault stays in the service's log.
func (r *Request) failure(err error) *writv1.Failure {
	failure, known := errors.AsType[*writv1.Failure](err)
	if !known {
		r.server.bus.Log.Error().Err(err).Str("op", string(r.op.Name)).Msg("operation failed")
		return &writv1.Failure{Code: writv1.Unavailable, Message: string(r.op.Name) + " could not be completed; the service's log has the cause"}
	}
	switch failure.Code {
	case writv1.Forbidden, writv1.WouldWiden, writv1.NeedsApproval, writv1.AboveCeiling, writv1.Revoked:
		r.recordRefusal(err, failure)
	default:
	}
	return failure
}

// Refusal is a failure with what its request_refused event is about.
type Refusal struct {
	Cause    error
	ThreadID writv1.ThreadID
	CapID    writv1.CapID
	UserID   writv1.UserID
	Task     writv1.TaskName
}

func (r Refusal) Error() string { return r.Cause.Error() }
func (r Refusal) Unwrap() error { return r.Cause }

func (r *Request) recordRefusal(err error, failure *writv1.Failure) {
	about, _ := errors.AsType[Refusal](err)
	event := writv1.NewEvent(writv1.EventRequestRefused, r.Caller, writv1.Now())
	event.ThreadID, event.CapID, event.UserID = about.ThreadID, about.CapID, about.UserID
	event.Task = writv1.TaskName(mask.Text(string(about.Task)))
	event.Operation, event.Code, event.Detail = r.op.Name, failure.Code, mask.Text(failure.Message)
	if r.Caller.Role == writv1.RoleAgent {
		event.AgentID = writv1.AgentName(r.Caller.Name)
	}
	recorded := make(chan struct{})
	r.server.refusals.Add(r.Caller.Scope, unrecorded{event, recorded}, 1)
	<-recorded
}

// unrecorded is a refusal that waits for the disk.
type unrecorded struct {
	event    *writv1.Event
	recorded chan struct{}
}

const maxRefusalsInBatch = 1024

// recordRefusals writes a scope's waiting refusals together. One message each would let any caller fill the
// journal's queue, which all scopes share.
func (s *Server) recordRefusals(scope writv1.Scope, refusals []unrecorded) {
	events := make([]*writv1.Event, len(refusals))
	for i, refusal := range refusals {
		events[i] = refusal.event
		defer close(refusal.recorded)
	}
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	if err := s.bus.Guard(func() error { return s.record(ctx, scope, events...) }); err != nil {
		s.bus.Log.Error().Err(err).Str("scope", string(scope)).Int("count", len(events)).Msg("could not record refusals")
	}
}
