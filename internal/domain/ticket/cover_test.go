package ticket_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

var everyKind = resource.Types{
	"i": {Kind: resource.ID}, "t": {Kind: resource.Text}, "p": {Kind: resource.Path},
	"e": {Kind: resource.Email}, "h": {Kind: resource.Host, DefaultScheme: "https"},
}

func TestCoverWithoutAResource(t *testing.T) {
	act, some := []writv1.Action{"act"}, []writv1.Pattern{"i:1"}
	for _, c := range []struct {
		grant *writv1.Grant
		want  ticket.Coverage
	}{
		{&writv1.Grant{Actions: act}, ticket.Covered},
		{&writv1.Grant{Actions: act, Resources: some, Ask: some}, ticket.Covered},
		{&writv1.Grant{Actions: act, Ask: some}, ticket.AskOnly},
		{&writv1.Grant{Actions: []writv1.Action{"other"}}, ticket.NotCovered},
	} {
		if got := ticket.Cover(everyKind, []*writv1.Grant{c.grant}, "act", ""); got != c.want {
			t.Errorf("%v: got %d, want %d", c.grant, got, c.want)
		}
	}
}

func TestTheCoverIndexAgreesWithCover(t *testing.T) {
	forms := map[string][2]string{
		"i": {`(\*|[ab])(:(\*|[ab]))?`, `[ab](:[ab])?`},
		"t": {`\*|[ab]\*?`, `[ab][*:]?`},
		"p": {`(/[ab]\*?){0,2}(/\*\*?|/)?`, `(/[ab*]\*?){0,3}/?`},
		"e": {`\*|[ab*]@[ab]\.test`, `[ab*]@[ab]\.test`},
		"h": {`\*|(\*\.)?([ab]\.){0,2}test(:81)?`, `([ab]\.){0,3}test(:81)?`},
	}
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]string{"i", "t", "p", "e", "h"}).Draw(t, "kind")
		patterns := func() (valid []writv1.Pattern) {
			for _, text := range rapid.SliceOfN(rapid.StringMatching(forms[kind][0]), 0, 4).Draw(t, "patterns") {
				if p, err := everyKind.Pattern(writv1.Pattern(kind + ":" + text)); err == nil {
					valid = append(valid, p)
				}
			}
			return valid
		}
		grants := []*writv1.Grant{
			{Actions: []writv1.Action{"act"}, Resources: patterns(), Ask: patterns()},
			{Actions: []writv1.Action{"other"}, Resources: patterns()},
		}
		index := ticket.NewCoverIndex(everyKind, grants, "act")
		var asked []writv1.Resource
		for _, value := range rapid.SliceOfN(rapid.StringMatching(forms[kind][1]), 20, 20).Draw(t, "values") {
			res, _ := everyKind.Resource(kind, value) // A refused value tries a tool without templates.
			asked = append(asked, res)
		}
		for _, p := range slices.Concat(patterns(), grants[0].Ask) { // Deriving asks about patterns.
			asked = append(asked, writv1.Resource(p))
		}
		for _, res := range asked {
			if got, want := index.Cover(res), ticket.Cover(everyKind, grants, "act", res); got != want {
				t.Fatalf("%s under %v: got %d, want %d", res, grants[0], got, want)
			}
		}
	})
}
