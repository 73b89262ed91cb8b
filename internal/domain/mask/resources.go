package mask

import (
	"fmt"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

// Resources gives a call's resources without the secrets in them. Past [MaxResourceBytes] in all, one last item counts
// those that were left out.
func Resources(all []writv1.Resource) []writv1.Resource {
	if len(all) == 0 {
		return nil
	}
	kept := make([]writv1.Resource, len(all))
	for i, resource := range all {
		kept[i] = resource
		// The type names no secret, even if it is called "password": the value says which one.
		kind, value, _ := strings.Cut(string(resource), ":")
		if allDigits(value) && !namesCard(kind) {
			continue
		}
		if masked := Text(value); masked != value {
			kept[i] = writv1.Resource(kind + ":" + masked)
		}
	}
	return cutResources(kept, len(all), MaxResourceBytes)
}

// cutResources keeps the resources that fit in so many bytes of JSON, of the total that the call had.
func cutResources(resources []writv1.Resource, total, room int) []writv1.Resource {
	for i, resource := range resources {
		room -= len(resource) + len(`"",`)
		for _, c := range []byte(resource) {
			if c < ' ' || c == '"' || c == '\\' {
				room -= len(`u0000`)
			}
		}
		if room < 0 {
			return append(resources[:i:i], writv1.Resource(fmt.Sprintf(shortenedMark+"%d more]", total-i)))
		}
	}
	return resources
}
