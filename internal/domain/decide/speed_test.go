package decide_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// The ways in which the rules of a large bundle differ from the one that decides the call.
var crowds = map[string]string{
	"purposes": `purposes: [p%[1]d], when: ["params.x < %[1]d", "user.ward in ['east', 'w%[1]d']"]`,
	"values":   `when: ["params.y == 'k%[1]d'", "params.x < %[1]d"]`,
}

func crowdedRules(n int, crowd string) string {
	var rules, purposes strings.Builder
	rules.WriteString("\n  - {id: r, effect: allow, actions: [charts.read], when: ['params.x < 100']}")
	for i := range n - 1 {
		fmt.Fprintf(&rules, "\n  - {id: r%[1]d, effect: %[2]s, actions: [charts.read], "+crowds[crowd]+"}", i, []string{"allow", "deny"}[i%2])
		fmt.Fprintf(&purposes, "\n  p%d: {}", i)
	}
	return rules.String() + "\npurposes:" + purposes.String()
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{50, 5000} {
		files := map[string]string{"catalog.yaml": catalog, "rules.yaml": "rules:" + crowdedRules(n, "purposes")}
		b.Run(fmt.Sprint(n, "_rules"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := policy.Load(files); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func benchmark(b *testing.B, name string, check decide.Check) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if v := decide.Call(check); v.Reason != ok {
				b.Fatal(v.Reason)
			}
		}
	})
}

func BenchmarkCall(b *testing.B) {
	for _, crowd := range []string{"purposes", "values"} {
		for _, n := range []int{50, 5000} {
			w := newWorld(b, crowdedRules(n, crowd))
			w.ticket.Purposes = []writv1.Purpose{"care_visit"}
			benchmark(b, fmt.Sprint(n, "_rules_by_", crowd), w.check("read_chart", `{"id":1,"x":5,"y":"other"}`))
		}
	}
}

func BenchmarkConstrainedCall(b *testing.B) {
	w := newWorld(b, `
  - id: r
    effect: allow
    actions: [charts.find]
    when: ["user.ward == 'east'", "now.getDayOfWeek('Asia/Tokyo') < 6", "params.rows.all(a, email(a).domain == 'clinic.example')"]
    constrain: {text: {prefix: "[East] "}, n: {max: 10, over: clamp}}`)
	benchmark(b, "three_conditions", w.check("find", `{"n":50,"text":"Round","rows":["al@clinic.example","bo@clinic.example"]}`))
}

func BenchmarkManyResources(b *testing.B) {
	w := newWorld(b, allowAll)
	grant := w.ticket.Grants[0]
	for i := range 1024 {
		grant.Resources = append(grant.Resources, writv1.Pattern(fmt.Sprintf("inbox:*@d%d.example", i)))
	}
	for _, n := range []int{1000, 100_000} {
		addresses := make([]string, n)
		for i := range addresses {
			addresses[i] = fmt.Sprintf(`"u%d@d%d.example"`, i, i%1024)
		}
		benchmark(b, fmt.Sprint(n, "_against_1024_patterns"), w.check("send", `{"to":[`+strings.Join(addresses, ",")+`]}`))
	}
}
