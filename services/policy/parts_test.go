package policy_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestAListOfHalfAMillionIsPushedOverTheBus(t *testing.T) {
	var list strings.Builder
	list.WriteString("rules: [{id: blocked, effect: deny, actions: ['le*'], when: 'params.pin in lists.blocked'}]\nlists:\n  blocked:\n")
	for i := range 499_999 {
		fmt.Fprintf(&list, "  - é%014dé\n", i)
	}
	list.WriteString("  - 1234\n")
	bundle := map[string]string{"policy.yaml": library(14), "list.yaml": list.String()}
	if list.Len() <= api.MaxMessageBytes {
		t.Fatal("one message would hold it")
	}
	w := start(t, sqldb.Source{}, 0)
	writtest.Do(w, w.Admin(), api.PolicyPush, &writv1.PolicyPushRequest{Files: bundle})
	if stored := writtest.Do(w, w.OverHTTP().Admin(), api.PolicyGet, &writv1.PolicyGetRequest{}); !maps.Equal(stored.Files, bundle) {
		t.Error("the stored files differ")
	}
	ticket := w.Issue(member, terms)
	reply := w.Verify("clerk", ticket, client.Call{Tool: "lend", Params: client.Object{"id": 1, "days": 1, "pin": "1234"}})
	if reply.Reason != writv1.ReasonPolicyDenied {
		t.Error(reply)
	}
}

func TestPartsAreJoinedInOrder(t *testing.T) {
	w := start(t, sqldb.Source{URL: pgtest.Database(t)}, 0)
	text := library(14)
	upload := func(text string) writv1.Digest {
		return writtest.Do(w, w.Admin(), api.PolicyUpload, &writv1.PolicyUploadRequest{Files: files(text)}).Part
	}
	parts := []writv1.Digest{upload(text[:10]), upload(text[10:50])}
	writtest.Do(w, w.Admin(), api.PolicyPush, &writv1.PolicyPushRequest{Parts: parts, Files: files(text[50:])})
	if stored := writtest.Do(w, w.Admin(), api.PolicyGet, &writv1.PolicyGetRequest{}); !maps.Equal(stored.Files, files(text)) {
		t.Error(stored.Files)
	}
	_, err := client.Do(t.Context(), w.Admin(), api.PolicyShadow, &writv1.PolicyShadowRequest{Parts: []writv1.Digest{"gone"}, Files: files(text)})
	if !errors.Is(err, writv1.NotFound) {
		t.Error(err)
	}
}
