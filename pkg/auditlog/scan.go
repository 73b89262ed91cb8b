package auditlog

import (
	"cmp"
	"context"
	"iter"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

// MaxPage is the most events in one reply to audit.query.
const MaxPage = 1000

// Query calls audit.query.
type Query func(context.Context, *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error)

// Read calls audit.read.
type Read func(context.Context, *writv1.AuditReadRequest) (*writv1.AuditReadReply, error)

// Pages follows a query's cursor to its end. The request's limit, if it has one, bounds the events of all the pages
// together. An error ends the sequence.
func (query Query) Pages(ctx context.Context, request *writv1.AuditQueryRequest) iter.Seq2[*writv1.AuditQueryReply, error] {
	return func(yield func(*writv1.AuditQueryReply, error) bool) {
		next := proto.CloneOf(request)
		for left := cmp.Or(request.Limit, math.MaxInt64); ; {
			next.Limit = min(left, MaxPage)
			page, err := query(ctx, next)
			next.Cursor, left = page.GetCursor(), left-int64(len(page.GetEvents()))
			if !yield(page, err) || err != nil || next.Cursor == "" || left <= 0 {
				return
			}
		}
	}
}

// Events is Pages, an event at a time.
func (query Query) Events(ctx context.Context, request *writv1.AuditQueryRequest) iter.Seq2[*writv1.Event, error] {
	return func(yield func(*writv1.Event, error) bool) {
		for page, err := range query.Pages(ctx, request) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, e := range page.Events {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// Events gives the matching events, oldest first, up to the log's end when it began. It decodes each event once
// and uses no index, so it suits a scan that wants most events of a period. An error ends the sequence.
func (read Read) Events(ctx context.Context, request *writv1.AuditQueryRequest) iter.Seq2[*writv1.Event, error] {
	return func(yield func(*writv1.Event, error) bool) {
		filter := NewFilter(request)
		var text []byte
		for block, err := range read.Blocks(ctx, &writv1.AuditReadRequest{FromIndex: request.FromIndex, Since: request.Since, Until: request.Until}) {
			if err == nil {
				text, err = Text(block, text)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for index, line := range Lines(block, text) {
				if e, err := filter.Match(index, line); (e != nil || err != nil) && (!yield(e, err) || err != nil) {
					return
				}
			}
		}
	}
}

// Blocks fetches each page while the one before it is in use.
func (read Read) Blocks(ctx context.Context, request *writv1.AuditReadRequest) iter.Seq2[*writv1.AuditBlock, error] {
	type page struct {
		reply *writv1.AuditReadReply
		err   error
	}
	return func(yield func(*writv1.AuditBlock, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		pages := make(chan page, 1)
		fetch := func(from int64) {
			reply, err := read(ctx, &writv1.AuditReadRequest{FromIndex: from, Since: request.Since, Until: request.Until})
			pages <- page{reply, err}
		}
		fetch(request.FromIndex)
		for end, more := int64(-1), true; more; {
			p := <-pages
			if p.err != nil {
				yield(nil, p.err)
				return
			}
			if end < 0 {
				end = p.reply.LogSize
			}
			more = p.reply.NextIndex > 0 && p.reply.NextIndex < end
			if more {
				go fetch(p.reply.NextIndex)
			}
			for _, block := range p.reply.Blocks {
				if !yield(block, nil) {
					return
				}
			}
		}
	}
}
