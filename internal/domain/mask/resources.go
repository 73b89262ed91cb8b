package mask

import (
	"fmt"

	"github.com/writ/writ/proto/writv1"
)

// Resources gives a call's resources with each masked as Text does. Past MaxBytes in all, one last item counts
// those that were left out.
func Resources(all []writv1.Resource) []writv1.Resource {
	kept, size := make([]writv1.Resource, 0, min(len(all), 16)), 0
	for i, resource := range all {
		if size > MaxBytes {
			return append(kept, writv1.Resource(fmt.Sprintf("[cut: %d more]", len(all)-i)))
		}
		kept, size = append(kept, writv1.Resource(Text(string(resource)))), size+len(resource)
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}
