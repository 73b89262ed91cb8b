package api

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

// Headers.
const (
	// HeaderContentType set to ContentProtobuf asks for the binary form, in the request and its reply.
	HeaderContentType = "Content-Type"
	ContentProtobuf   = "application/protobuf"
	// HeaderError carries a failure's code on the bus. The body of a failure is JSON in either form.
	HeaderError = "Writ-Error"
	// HeaderPack says that a message on the bus is a writv1.Pack of requests.
	HeaderPack = "Writ-Pack"
	// HeaderScope is how the admin of all scopes picks one over HTTP.
	HeaderScope = "Writ-Scope"
	// HeaderCapToken carries a ticket's secret with a tool call.
	HeaderCapToken = "Writ-Cap-Token"
)

// Limits on a request's body.
const (
	// MaxMessageBytes is the most that one message on the bus holds, and so the limit on most requests.
	MaxMessageBytes = 8 << 20
	// MaxBundleRequestBytes leaves room for a bundle of the largest size, escaped as JSON. It needs HTTP.
	MaxBundleRequestBytes = 48 << 20
	// MaxWaitRequestBytes is small because a request that waits keeps its memory for minutes.
	MaxWaitRequestBytes = 16 << 10
)

// MaxRequestBytes is the limit on the operation's body.
func (s *Spec) MaxRequestBytes() int {
	switch {
	case strings.HasPrefix(string(s.Name), "policy."):
		return MaxBundleRequestBytes
	case s == ApprovalWait.Spec:
		return MaxWaitRequestBytes
	default:
		return MaxMessageBytes
	}
}

// Encoding is one of the two forms of a message.
type Encoding bool

// The encodings.
const (
	JSON     Encoding = false
	Protobuf Encoding = true
)

// Header begins the headers of a request on the bus.
func (e Encoding) Header() map[string][]string {
	if e == Protobuf {
		return map[string][]string{HeaderContentType: {ContentProtobuf}}
	}
	return map[string][]string{}
}

// Encode writes a message as it travels, tokens included.
func (e Encoding) Encode(m proto.Message) ([]byte, error) {
	if e == Protobuf {
		return writv1.EncodeBinary(m)
	}
	return writv1.EncodeJSON(m)
}

// DecodeReply reads a reply, ignoring fields that a later release added.
func (e Encoding) DecodeReply(data []byte, m proto.Message) error {
	if e == Protobuf {
		return writv1.DecodeBinary(data, m)
	}
	return writv1.DecodeJSON(data, m)
}

// DecodeRequest reads and validates a request.
func (e Encoding) DecodeRequest(data []byte, m proto.Message) error {
	if err := e.checkCounts(data, m); err != nil {
		return err
	}
	if e == JSON {
		if err := writv1.DecodeRequestJSON(data, m); err != nil {
			return err
		}
	} else if err := writv1.DecodeBinary(data, m); err != nil {
		return writv1.InvalidRequest.Errorf("the body is not a binary %s", m.ProtoReflect().Descriptor().Name())
	}
	return Validate(m)
}

// EncodeFailure gives the body of a failed operation.
func EncodeFailure(f *writv1.Failure) []byte {
	body, _ := writv1.EncodeJSON(&writv1.FailureReply{Error: f}) // Two strings always encode.
	return body
}

// DecodeFailure reads the body of a failed operation.
func DecodeFailure(body []byte) error {
	var reply writv1.FailureReply
	if writv1.DecodeJSON(body, &reply) != nil || reply.Error == nil {
		return writv1.Unavailable.Errorf("the answer did not come from writ: %.100q", body)
	}
	return reply.Error
}
