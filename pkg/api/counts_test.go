package api_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func derivation(grants, actions int) *writv1.TicketDeriveRequest {
	grant := &writv1.Grant{Actions: slices.Repeat([]writv1.Action{"a"}, actions)}
	return &writv1.TicketDeriveRequest{CapID: "c", CapToken: "t", Grants: slices.Repeat([]*writv1.Grant{grant}, grants)}
}

func TestAListPastItsLimitIsRefusedBeforeItIsDecoded(t *testing.T) {
	budgets := writv1.Budgets{}
	for i := range 2 * api.MaxRequestItems {
		budgets[writv1.BudgetName(fmt.Sprint("b", i))] = "1"
	}
	for name, request := range map[string]proto.Message{
		"one list":     derivation(500_000, 0),
		"inner list":   derivation(1, 500_000),
		"nested lists": derivation(1000, 1000),
		"map":          &writv1.TicketDeriveRequest{Budgets: budgets},
	} {
		for _, encoding := range []api.Encoding{api.JSON, api.Protobuf} {
			body, err := encoding.Encode(request)
			if err != nil {
				t.Fatal(err)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err = encoding.DecodeRequest(body, &writv1.TicketDeriveRequest{})
			runtime.ReadMemStats(&after)
			if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, writv1.TooLarge) || taken > 1<<20 {
				t.Errorf("%s, binary %v: got %v after taking %d bytes", name, encoding, err, taken)
			}
		}
	}
}

func TestListsAtTheirLimitAndUsersOwnListsPass(t *testing.T) {
	params := writv1.JSON(`{"grants":[` + strings.Repeat("{},", 2*api.MaxRequestItems) + `{}]}`)
	for _, request := range []proto.Message{
		derivation(api.MaxListItems, 8), derivation(8, api.MaxListItems),
		&writv1.VerifyRequest{CapID: "c", CapToken: "t", Agent: "a", Tool: "t", Params: params},
	} {
		for _, encoding := range []api.Encoding{api.JSON, api.Protobuf} {
			body, err := encoding.Encode(request)
			if err = errors.Join(err, encoding.DecodeRequest(body, request.ProtoReflect().New().Interface())); err != nil {
				t.Errorf("%T, binary %v: %v", request, encoding, err)
			}
		}
	}
}

// The count must neither hang nor change the verdict on a body whose lists are short, which padding makes it read.
func FuzzCountingAgreesWithDecoding(f *testing.F) {
	f.Add(`"grants":[{"actions":["a"]}],"budgets":{"usd":1}`)
	f.Add(`"grants":[[],{"actions":{"a":[`)
	f.Fuzz(func(t *testing.T, fields string) {
		if len(fields) > api.MaxListItems {
			t.Skip()
		}
		decode := func(token string) error {
			body := `{"cap_id":"c","cap_token":"` + token + `",` + fields + `}`
			_ = api.Protobuf.DecodeRequest([]byte(strings.Repeat(fields, 40)), &writv1.TicketDeriveRequest{})
			return api.JSON.DecodeRequest([]byte(strings.Repeat(" ", 2*api.MaxListItems)+body), &writv1.TicketDeriveRequest{})
		}
		if plain, counted := decode("t"), decode(strings.Repeat(",", api.MaxListItems)); (plain == nil) != (counted == nil) {
			t.Errorf("got %v without the count, and %v with it", plain, counted)
		}
	})
}
