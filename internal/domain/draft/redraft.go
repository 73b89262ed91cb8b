package draft

import (
	"fmt"
	"maps"
	"slices"
)

// Change is a tool that is new, gone or described otherwise than when it was drafted.
type Change struct {
	Source string `json:"source"`
	Tool   string `json:"tool"`
	// Before and After describe it on many lines, for comparing. One is empty if it is new or gone.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Revision is a draft that has been brought up to date. Its Tools are as drafted, without the author's edits.
type Revision struct {
	Draft
	// Changes are those that were accepted.
	Changes []Change
	// Kept names each place where the author's edit stands and the new draft would have written something else.
	Kept []string
}

// Redraft brings a draft, as its author has left it, up to date with sources. Each replaces the one of its name or is
// added; other sources stay. accept, unless nil, picks the changes to take. Every edit of the author's is kept, but
// for the pin of a changed tool. edited.Files is the whole policy, with RecordFile. The result is known to load.
func Redraft(edited Draft, sources []Source, accept func(Change) bool) (Revision, error) {
	before, err := edited.record()
	if err != nil {
		return Revision{}, err
	}
	var r Revision
	plan := before.Plan
	plan.Sources = slices.Clone(plan.Sources)
	for _, source := range sources {
		i := slices.IndexFunc(plan.Sources, func(old Source) bool { return old.Name == source.Name })
		if i < 0 {
			i, plan.Sources = len(plan.Sources), append(plan.Sources, Source{})
		}
		source.Tools = r.acceptedTools(plan.Sources[i].Tools, source, accept)
		plan.Sources[i] = source
	}
	fresh, err := write(plan)
	if err != nil {
		return Revision{}, err
	}
	r.Draft = Draft{Files: maps.Clone(edited.Files), Tools: fresh.Tools}
	r.Files[RecordFile] = fresh.Files[RecordFile]
	for _, name := range slices.Sorted(maps.Keys(fresh.Policy())) {
		text, exists := edited.Files[name]
		if !exists {
			r.Kept = append(r.Kept, name+", which you removed")
			continue
		}
		if r.Files[name], err = r.merge(name, before.Files[name], text, fresh.Files[name]); err != nil {
			return Revision{}, err
		}
	}
	if edited.TaskFile != "" {
		if r.TaskFile, err = r.merge("the task file", before.TaskFile, edited.TaskFile, fresh.TaskFile); err != nil {
			return Revision{}, err
		}
	}
	if err := r.check(); err != nil {
		return Revision{}, fmt.Errorf("with these changes and your edits, the policy would not load:\n%w", err)
	}
	return r, nil
}

func (r *Revision) acceptedTools(old []Tool, source Source, accept func(Change) bool) (tools []Tool) {
	accepted := func(name, before, after string) bool {
		change := Change{source.Name, name, before, after}
		if before == after || accept != nil && !accept(change) {
			return false
		}
		r.Changes = append(r.Changes, change)
		return true
	}
	listed := map[string]Tool{}
	for _, tool := range source.Tools {
		listed[tool.Name] = tool
	}
	for _, was := range old {
		now, stays := listed[was.Name]
		delete(listed, was.Name)
		switch {
		case !stays && accepted(was.Name, was.describe(), ""):
		case stays && (was.Pin == "" || was.Pin != now.Pin) && accepted(was.Name, was.describe(), now.describe()):
			tools = append(tools, now)
		default:
			tools = append(tools, was)
		}
	}
	for _, tool := range source.Tools {
		if _, isNew := listed[tool.Name]; isNew && accepted(tool.Name, "", tool.describe()) {
			tools = append(tools, tool)
		}
	}
	return tools
}

func (t Tool) describe() string {
	t.Pin = ""
	return indented(t)
}
