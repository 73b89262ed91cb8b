package reference

import (
	"reflect"
	"regexp"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

type asyncAPI struct {
	Version     string                  `json:"asyncapi"`
	Info        info                    `json:"info"`
	ContentType string                  `json:"defaultContentType"`
	Channels    map[string]channel      `json:"channels"`
	Operations  map[string]busOperation `json:"operations"`
	Components  struct {
		Schemas    map[string]*schema      `json:"schemas"`
		Parameters map[string]busParameter `json:"parameters"`
	} `json:"components"`
}

type channel struct {
	// Address is null where the caller picks it.
	Address     *string               `json:"address"`
	Description string                `json:"description,omitzero"`
	Parameters  map[string]ref        `json:"parameters,omitzero"`
	Messages    map[string]busMessage `json:"messages"`
}

type busMessage struct {
	ContentType string  `json:"contentType,omitzero"`
	Headers     *schema `json:"headers,omitzero"`
	Payload     *schema `json:"payload"`
}

type busParameter struct {
	Description string   `json:"description"`
	Enum        []string `json:"enum,omitzero"`
}

type busOperation struct {
	Action      string    `json:"action"`
	Summary     string    `json:"summary"`
	Description string    `json:"description,omitzero"`
	Channel     ref       `json:"channel"`
	Reply       *busReply `json:"reply,omitzero"`
}

type busReply struct {
	Channel  ref   `json:"channel"`
	Messages []ref `json:"messages"`
}

// AsyncAPI describes the bus as a caller sees it, in AsyncAPI 3.0.
func AsyncAPI() []byte {
	d := asyncAPI{
		Version: "3.0.0", ContentType: "application/json",
		Info: about("Authorization for AI agents' tool calls, over NATS, as a caller sees it. Connect with a credential's token and the inbox prefix " +
			api.InboxPrefix(anyCaller) + "."),
		Channels: map[string]channel{"inbox": {
			Description: "The request's reply subject. A request whose reply subject is outside the caller's own inbox is dropped.",
			Messages: map[string]busMessage{
				"failure": {Headers: header(api.HeaderError, "The failure's code."), Payload: refTo(reflect.TypeFor[writv1.FailureReply]())},
			},
		}},
		Operations: map[string]busOperation{},
	}
	for _, op := range api.All() {
		d.add(string(op.Name), api.OpSubject(anyCaller, op.Name), busMessage{Payload: refTo(typeOf(op.NewRequest()))}, busOperation{
			Action: "send", Summary: op.Summary, Description: "Roles: " + op.RoleNames() + ".",
			Reply: d.reply(typeOf(op.NewReply()), ref{"#/channels/inbox/messages/failure"}),
		})
	}
	call, answer := reflect.TypeFor[writv1.CallRequest](), reflect.TypeFor[writv1.CallReply]()
	d.add("call", toolCalls, busMessage{Headers: header(api.HeaderCapToken, "The ticket's secret."), Payload: refTo(call)}, busOperation{
		Action: "send", Summary: "Call a tool", Description: "An agent sends this, and a tool host answers.", Reply: d.reply(answer),
	})
	requests, replies := requestsAndReplies()
	for _, f := range feeds {
		message := busMessage{ContentType: "text/plain", Payload: &schema{Type: "string"}}
		if f.message != nil {
			message, replies = busMessage{Payload: refTo(f.message)}, append(replies, f.message)
		}
		d.add(f.name, f.subject, message, busOperation{Action: "receive", Summary: f.summary})
	}
	d.Components.Schemas = schemas(append(requests, call), append(replies, answer))
	d.Components.Parameters = map[string]busParameter{
		"tenant": {Description: "The credential's tenant."},
		"env":    {Description: "The credential's environment."},
		"role":   {Description: "The credential's role.", Enum: writv1.Role("").Values()},
		"name":   {Description: "The credential's name."},
		"agent":  {Description: "The name of the agent's credential."},
		"tool":   {Description: "The tool's name, which may hold dots."},
		"kind":   {Description: "The kind of event.", Enum: writv1.EventKind("").Values()},
	}
	return indented(d)
}

var subjectVariable = regexp.MustCompile(`\{(\w+)\}`)

func (d *asyncAPI) add(name, subject string, message busMessage, operation busOperation) {
	c := channel{Address: &subject, Parameters: map[string]ref{}, Messages: map[string]busMessage{"message": message}}
	for _, variable := range subjectVariable.FindAllStringSubmatch(subject, -1) {
		c.Parameters[variable[1]] = ref{"#/components/parameters/" + variable[1]}
	}
	operation.Channel = ref{"#/channels/" + name}
	d.Channels[name], d.Operations[name] = c, operation
}

func (d *asyncAPI) reply(message reflect.Type, orElse ...ref) *busReply {
	d.Channels["inbox"].Messages[message.Name()] = busMessage{Payload: refTo(message)}
	return &busReply{Channel: ref{"#/channels/inbox"}, Messages: append([]ref{{"#/channels/inbox/messages/" + message.Name()}}, orElse...)}
}

func header(name, description string) *schema {
	return &schema{Type: "object", Required: []string{name}, Properties: map[string]*schema{name: {Type: "string", Description: description}}}
}
