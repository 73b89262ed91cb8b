// Package reference describes the public interface, from the declarations in package api: as a manual page, as
// OpenAPI, as AsyncAPI, and as the types of the Python and TypeScript packages.
package reference

//go:generate go run ./generate ../../..

import (
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Files gives each generated file of docs/ by its name.
func Files() map[string][]byte {
	return map[string][]byte{"api.md": Markdown(), "openapi.json": OpenAPI(), "asyncapi.json": AsyncAPI()}
}

type info struct {
	Title       string  `json:"title"`
	Version     string  `json:"version"`
	Description string  `json:"description"`
	License     license `json:"license"`
}

type license struct {
	Name string `json:"name"`
}

func about(description string) info {
	return info{Title: "writ", Version: "1", Description: description, License: license{"Apache-2.0"}}
}

type ref struct {
	Ref string `json:"$ref"`
}

func indented[T any](document T) []byte {
	text, err := json.Marshal(document, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		panic("an operation's example is not JSON: " + err.Error())
	}
	return append(text, '\n')
}

func typeOf(m proto.Message) reflect.Type { return reflect.TypeOf(m).Elem() }

// messageIn is the message that a field holds, alone or in a list or map, or nil.
func messageIn(t reflect.Type) reflect.Type {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return messageIn(t.Elem())
	case reflect.Struct:
		return t
	default:
		return nil
	}
}

// reachable lists the given messages and all that they hold, each once.
func reachable(messages ...reflect.Type) []reflect.Type {
	var found []reflect.Type
	for len(messages) > 0 {
		next := messages[0]
		messages = messages[1:]
		if next != nil && !slices.Contains(found, next) {
			found = append(found, next)
			for _, field := range api.Fields(next) {
				messages = append(messages, messageIn(field.Type))
			}
		}
	}
	return found
}

func requestsAndReplies() (requests, replies []reflect.Type) {
	for _, op := range api.All() {
		requests, replies = append(requests, typeOf(op.NewRequest())), append(replies, typeOf(op.NewReply()))
	}
	return requests, append(replies, reflect.TypeFor[writv1.FailureReply]())
}

// feed is a subject that is not an operation's.
type feed struct {
	name, subject, summary string
	// message is nil for plain text.
	message reflect.Type
}

// The subjects, with their variable tokens in braces.
var (
	anyScope  = writv1.Scope("{tenant}/{env}")
	anyCaller = writv1.Caller{Scope: anyScope, Role: "{role}", Name: "{name}"}
	toolCalls = api.CallSubject(anyScope, "{agent}", "{tool}")

	feeds = []feed{
		{"events", api.AuditSubject(anyScope, "{kind}"), "The audit stream, for an auditor: JetStream, one event a message, at least once.", reflect.TypeFor[writv1.Event]()},
		{"checkpoints", api.CheckpointSubject(anyScope), "Signed checkpoints of the audit log, for an auditor.", nil},
		{"approvals", api.ApprovalSubject(anyScope), "Approvals that changed, for an application. Nothing is kept for one that is away.", reflect.TypeFor[writv1.ApprovalStatus]()},
	}
)
