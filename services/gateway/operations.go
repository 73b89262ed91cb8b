package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// operation passes a body to its service unread, on the subject of the caller that the token proves.
func (s *Service) operation(op *api.Spec) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		watch := s.bus.Watch(op, r.Header)
		caller, err := s.caller(r)
		defer func() { watch.End(caller.Scope, err) }()
		if err != nil {
			fail(w, err)
			return
		}
		limit := api.MaxMessageBytes
		if op.Allows(caller.Role) {
			limit = op.MaxRequestBytes()
		}
		body, err := readBody(w, r, limit)
		if err == nil {
			caller, err = s.caller(r) // A slow body must not outlast its credential.
		}
		ctx := watch.Context(r.Context())
		if op == api.ApprovalWait.Spec {
			ctx = s.whileValid(ctx, r)
		}
		if err == nil {
			body, err = s.bus.Forward(ctx, caller, op, api.JSON, body)
		}
		if err != nil && errors.Is(context.Cause(ctx), writv1.Unauthenticated) {
			err = context.Cause(ctx)
		}
		if err != nil {
			fail(w, err)
			return
		}
		respond(w, http.StatusOK, body)
	}
}

func readBody(w http.ResponseWriter, r *http.Request, limit int) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 64<<10)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		// A client that is still sending would see the connection reset, and not the answer.
		_, _ = io.CopyN(io.Discard, r.Body, api.MaxBundleRequestBytes)
		return nil, writv1.TooLarge.Errorf("the body is over the limit of %d MiB; a call's arguments may have 4 MiB, and a bundle 16 MiB", limit>>20)
	}
	if err != nil {
		return nil, writv1.InvalidRequest.Errorf("the body could not be read: %v", err)
	}
	return body.Bytes(), nil
}

var jsonType, noStore, noSniff = []string{"application/json"}, []string{"no-store"}, []string{"nosniff"}

func respond(w http.ResponseWriter, status int, body []byte) {
	header := w.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Content-Type-Options"] = jsonType, noStore, noSniff
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // The caller has gone.
}

// fail is the one place where a code becomes a status.
func fail(w http.ResponseWriter, err error) {
	failure := writv1.AsFailure(err)
	switch failure.Code {
	case writv1.Unauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case writv1.Overloaded, writv1.Unavailable:
		w.Header().Set("Retry-After", "1")
	default:
	}
	respond(w, api.Status(failure.Code), api.EncodeFailure(failure))
}
