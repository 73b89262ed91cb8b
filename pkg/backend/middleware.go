package backend

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Header carries a call token, which leaves Authorization to the user's own login.
const Header = "Writ-Call-Token"

// Login is the back end's own check of who is logged in, by its session or its bearer token.
type Login func(*http.Request) (writv1.UserID, error)

// Protect admits to next only the calls of one tool that pass [Guard.Check]. The request's body must be the
// call's arguments. A query is refused, since no token covers it. Nor does one cover the path or other headers,
// so next should act on the body alone. A route of another shape calls Check itself.
func (g *Guard) Protect(tool writv1.ToolName, login Login, next http.Handler) http.Handler {
	if login == nil {
		panic("backend: Protect needs the back end's own check of the user's login")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, err := g.admit(w, r, tool, login)
		if err != nil {
			failure := writv1.AsFailure(err)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(api.Status(failure.Code))
			_, _ = w.Write(api.EncodeFailure(failure)) // The caller has gone.
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), callKey{}, call))
		r.Body = io.NopCloser(bytes.NewReader(call.Params))
		next.ServeHTTP(w, r)
	})
}

func (g *Guard) admit(w http.ResponseWriter, r *http.Request, tool writv1.ToolName, login Login) (*Call, error) {
	if r.URL.RawQuery != "" {
		return nil, writv1.InvalidRequest.Errorf("the arguments go in the body: a call token does not cover a query")
	}
	user, err := login(r)
	if err != nil || user == "" {
		return nil, writv1.Unauthenticated.Errorf("no user is logged in")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, jsonvalue.MaxBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, writv1.TooLarge.Errorf("the body is over the limit of %d MiB", jsonvalue.MaxBytes>>20)
	}
	if err != nil {
		return nil, writv1.InvalidRequest.Errorf("the body could not be read: %v", err)
	}
	return g.Check(r.Context(), writv1.Token(r.Header.Get(Header)), user, tool, body)
}

type callKey struct{}

// CallFrom gives the call that [Guard.Protect] admitted, or nil outside it.
func CallFrom(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}
