package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// eachResource ends a mark that is set once for each of a call's resources, such as "changed:{resource}".
// Resources are normalised, so that no other spelling of one gets past a rule on its mark.
const eachResource = "{resource}"

const (
	// maxResourceMarks bounds the resources that one call can mark.
	maxResourceMarks = 16
	// FullThread is the number of marks from which a thread takes no more that name resources. An agent chooses
	// those, and must leave room for the marks that the policy and the application set.
	FullThread = 512
)

func (t *Tool) marksResources() bool {
	return slices.ContainsFunc(t.Marks, func(m writv1.Mark) bool { return strings.HasSuffix(string(m), eachResource) })
}

// MarksFit reports whether a thread that has some marks has room for those of a call.
func (t *Tool) MarksFit(thread, call []writv1.Mark) bool {
	return len(thread) < FullThread || !t.marksResources() ||
		!slices.ContainsFunc(call, func(m writv1.Mark) bool { return !slices.Contains(thread, m) })
}

func (t *Tool) loadMarks(list yamldoc.Node) {
	for _, item := range list.Items() {
		plainName.check(item, "mark", item.Text())
		if start, each := strings.CutSuffix(item.Text(), eachResource); strings.ContainsAny(start, "{}") {
			item.Errorf("a mark may end in %s, and has no other braces", eachResource)
		} else if each && len(t.templates) == 0 && t.sql == nil {
			item.Errorf("%s has no resources to mark", t.Name)
		}
		t.Marks = append(t.Marks, writv1.Mark(item.Text()))
	}
	t.Marks = distinct(t.Marks)
}

func (t *Tool) marksFor(resources []writv1.Resource) (marks []writv1.Mark, err error) {
	if !t.marksResources() {
		return t.Marks, nil
	}
	if len(resources) > maxResourceMarks {
		return nil, fmt.Errorf("a call of this tool may name %d resources", maxResourceMarks)
	}
	for _, mark := range t.Marks {
		start, each := strings.CutSuffix(string(mark), eachResource)
		if !each {
			marks = append(marks, mark)
			continue
		}
		for _, r := range resources {
			if len(start)+len(r) > maxNameBytes {
				err := fmt.Errorf("a resource is too long for the mark %s: the limit is %d bytes", mark, maxNameBytes)
				return nil, operatorError{err, "the name of a resource is too long"}
			}
			marks = append(marks, writv1.Mark(start+string(r)))
		}
	}
	return distinct(marks), nil
}
