package client_test

import (
	"testing"

	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestAModelIsToldWhichArgumentWasWrong(t *testing.T) {
	w := start(t)
	for _, over := range []*writtest.Writ{w, w.OverHTTP()} {
		reply := through[client.Object](t, over, "box.read", `{"id":{"a":"secret"}}`)
		if reply.Reason != writv1.ReasonInvalidParams || reply.Detail != "id must be text, or an integer for an id" {
			t.Error(reply)
		}
	}
}
