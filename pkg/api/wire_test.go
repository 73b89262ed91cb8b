package api_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func TestEveryMessageHasAJSONFormEvenWithNoFields(t *testing.T) {
	for _, op := range api.All() {
		text, err := api.JSON.Encode(op.NewReply())
		if err == nil {
			err = api.JSON.DecodeReply(text, op.NewReply())
		}
		if err = errors.Join(err, api.JSON.DecodeReply([]byte(`{"added_later":1}`), op.NewReply())); err != nil {
			t.Errorf("%s: %v", op.Name, err)
		}
		err = api.JSON.DecodeRequest([]byte(`{"usses":1}`), op.NewRequest())
		if !errors.Is(err, writv1.InvalidRequest) || !strings.Contains(err.Error(), `unknown field "usses"`) {
			t.Errorf("%s: an unknown field gave %v", op.Name, err)
		}
	}
}
