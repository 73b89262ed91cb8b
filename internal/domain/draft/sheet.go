package draft

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// The resource types that all sources share.
const (
	fileType    = "file"
	siteType    = "site"
	mailboxType = "mailbox"
	// unclearType takes a value that does not fit the kind which the draft guessed.
	unclearType = "unclear"
)

// sheet is what the files are written from.
type sheet struct {
	Plan
	Types    map[string]any
	Sections []*section
}

// section is one source's part of each file.
type section struct {
	Source
	Entries []entry
	// Read and Fetch are empty if no tool has them.
	Read, Fetch writv1.Action
	Others      []writv1.Action
	// Visited begins the marks of the sites that its reads have reached, if any can.
	Visited string
	Grants  []grant
}

// Reads is the actions that run without a person.
func (s *section) Reads() []writv1.Action {
	return slices.DeleteFunc([]writv1.Action{s.Read, s.Fetch}, func(a writv1.Action) bool { return a == "" })
}

// entry is a tool as the catalog has it.
type entry struct {
	Proposal
	Key, Description string
	Pin              policy.Pin
	Schema           jsonvalue.Object
	Outlined         bool
	// Exception is the condition under which this read asks.
	Exception string
	templates []template
}

type grant struct {
	Actions        []writv1.Action
	Resources, Ask []string
}

func (s *sheet) add(source Source) *section {
	paths := any(string(resource.Path))
	if len(source.Folders) == 1 {
		paths = jsonvalue.Object{"kind": string(resource.Path), "base": source.Folders[0]}
	}
	j := newJudge(source, fileType)
	if taken := s.Types[fileType]; taken != nil && !reflect.DeepEqual(taken, paths) {
		j.fileType = source.Name + "_" + fileType
	}
	added := &section{Source: source}
	var reading, changing []template
	for _, tool := range source.Tools {
		e := j.propose(tool, paths)
		added.Entries = append(added.Entries, e)
		switch {
		case e.LeftOut != "":
		case e.Confirm:
			added.Others, changing = append(added.Others, e.Action), append(changing, e.templates...)
		case e.Action == j.action("fetch"):
			added.Fetch, reading = e.Action, append(reading, e.templates...)
		default:
			added.Read, reading = e.Action, append(reading, e.templates...)
		}
		maps.Copy(s.Types, typesOf(e.templates, paths))
	}
	if slices.ContainsFunc(reading, func(t template) bool { return t.kind == resource.Host }) {
		added.Visited = j.visitedMark()
	}
	added.Grants = slices.Concat(j.grants(added.Reads(), reading), j.grants(added.Others, changing))
	s.Sections = append(s.Sections, added)
	return added
}

func typesOf(templates []template, paths any) map[string]any {
	types := map[string]any{}
	for _, t := range templates {
		switch t.kind {
		case resource.Path:
			types[t.typeName] = paths
		case resource.Host, resource.Email:
			types[t.typeName] = jsonvalue.Object{"kind": string(t.kind), "otherwise": unclearType}
			types[unclearType] = string(resource.Text)
		default:
			types[t.typeName] = string(t.kind)
		}
	}
	return types
}

func (j *judge) action(name string) writv1.Action { return writv1.Action(j.Name + "." + name) }

// propose tries the tool's own schema, then an outline of it.
func (j *judge) propose(tool Tool, paths any) entry {
	e := entry{Proposal: Proposal{Source: j.Name, Name: tool.Name, LeftOut: tool.Unusable}, Key: j.Prefix + tool.Name, Pin: tool.Pin}
	if e.LeftOut == "" && !writv1.ToolName(e.Key).Valid() {
		e.LeftOut = "a tool's name may have only letters, digits, _, - and inner dots"
	}
	if e.LeftOut != "" {
		return e
	}
	v := j.judge(tool)
	e.Description, e.templates, e.Marks, e.Unmapped = tool.Description, v.templates, v.marks, v.unmapped
	switch {
	case v.asks != "":
		e.Action, e.Confirm, e.Why = j.action("call."+tool.Name), true, v.asks
	case v.fetches:
		e.Action = j.action("fetch")
	default:
		e.Action = j.action("read")
	}
	if len(v.exceptions) > 0 {
		var conditions, reasons []string
		for _, x := range v.exceptions {
			conditions, reasons = append(conditions, x.When), append(reasons, x.Why)
		}
		e.Exception, e.Why = strings.Join(conditions, " || "), strings.Join(reasons, "; ")
	}
	for _, t := range e.templates {
		e.Resources = append(e.Resources, t.String())
	}
	e.Schema = object(terse(tool.Schema))
	err := e.check(paths)
	if err != nil {
		e.Schema, e.Outlined = outline(tool.Schema), true
		err = e.check(paths)
	}
	if err != nil {
		return entry{Proposal: Proposal{Source: j.Name, Name: tool.Name, LeftOut: "its schema does not load: " + err.Error()}}
	}
	return e
}

// check loads a catalog of this tool alone.
func (e entry) check(paths any) error {
	alone := &sheet{Types: typesOf(e.templates, paths), Sections: []*section{{Entries: []entry{e}}}}
	_, err := policy.Load(map[string]string{"tools.yaml": alone.write("tools.yaml"), "actions.yaml": "actions: {" + flow(e.Action) + ": {}}"})
	return err
}

// grants covers the folders that the source was given. With none, each path needs a person, as an unclear value does.
func (j *judge) grants(actions []writv1.Action, templates []template) []grant {
	if len(actions) == 0 {
		return nil
	}
	free, ask := map[string]bool{}, map[string]bool{}
	for _, t := range templates {
		switch {
		case t.kind == resource.Text:
			free[t.typeName+":*"] = true
		case t.kind != resource.Path:
			free[t.typeName+":*"], ask[unclearType+":*"] = true, true
		case len(j.Folders) == 0:
			ask[t.typeName+":/**"] = true
		default:
			for _, folder := range j.Folders {
				free[t.typeName+":"+strings.TrimSuffix(strings.ReplaceAll(filepath.ToSlash(folder), "*", `\*`), "/")+"/**"] = true
			}
		}
	}
	whole := grant{Actions: actions, Resources: slices.Sorted(maps.Keys(free)), Ask: slices.Sorted(maps.Keys(ask))}
	if len(free) == 0 && len(ask) > 0 {
		// Under a grant with nothing but ask, the tools without templates would need a person too.
		return []grant{{Actions: actions}, whole}
	}
	return []grant{whole}
}
