// Package draft proposes a policy and a task from descriptions of tools, and brings a draft up to date when they change.
//
// A draft lets plain reads run, asks a person about all else, and marks the tools that bring in outside content, after
// which nothing is changed or sent without a person. It is a guess from names, prose, schemas and annotations, and
// errs towards asking.
//
// All that a tool says of itself is a stranger's text: it reaches the files only quoted, or in a comment of one line.
package draft

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// Tool is a tool as its maker describes it. Schema and Annotations hold the types of package jsonvalue.
type Tool struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	Schema      jsonvalue.Object `json:"schema,omitempty"`
	// Annotations are MCP's: readOnlyHint, destructiveHint and openWorldHint are read.
	Annotations jsonvalue.Object `json:"annotations,omitempty"`
	// Keys gives the resource type of each argument that is known to say what a call acts on, as a URL's path does.
	Keys map[string]string `json:"keys,omitempty"`
	// Other is the rest of what Pin covers. It is only shown when the tool changes.
	Other jsonvalue.Object `json:"other,omitempty"`
	// Pin is written to the catalog, if it is set.
	Pin policy.Pin `json:"pin,omitempty"`
	// Unusable says why the tool must be left out.
	Unusable string `json:"unusable,omitempty"`
}

// Source is an MCP server, an API or any other set of tools.
type Source struct {
	// Name begins the names of its actions, and Prefix those of its tools.
	Name   string `json:"name"`
	Prefix string `json:"prefix,omitempty"`
	// Remote is set if its tools run on another machine, so that no argument names a file on this one.
	Remote bool `json:"remote,omitzero"`
	// Folders are those that it was told to serve, absolute and with links resolved.
	Folders []string `json:"folders,omitempty"`
	Tools   []Tool   `json:"tools"`
}

// Plan is what a draft is made from.
type Plan struct {
	// Agent is "assistant" by default.
	Agent writv1.AgentName `json:"agent,omitempty"`
	// Task names a task to put in the policy.
	Task string `json:"task,omitempty"`
	// User asks for a task file for "writ mcp run" instead, and is whom that names.
	User    string   `json:"user,omitempty"`
	Sources []Source `json:"sources"`
}

// Draft is the proposed files, and what they say of each tool.
type Draft struct {
	// Files belong in the policy folder. One is RecordFile, which is not policy.
	Files    map[string]string
	TaskFile string
	Tools    []Proposal
}

// Proposal is what a draft does with one tool.
type Proposal struct {
	Source    string        `json:"source"`
	Name      string        `json:"name"`
	Action    writv1.Action `json:"action,omitempty"`
	Resources []string      `json:"resources,omitempty"`
	Marks     []writv1.Mark `json:"marks,omitempty"`
	// Confirm is set if each call needs a person's approval.
	Confirm bool `json:"confirm"`
	// Why says why it does, or else when a call of this read needs one.
	Why string `json:"why,omitempty"`
	// Unmapped lists the arguments that may name a file and that no folder limits.
	Unmapped []string `json:"unmapped,omitempty"`
	// LeftOut says why the tool is not in the catalog.
	LeftOut string `json:"left_out,omitempty"`
}

// Untrusted reports whether the tool brings in outside content.
func (p Proposal) Untrusted() bool { return slices.Contains(p.Marks, markUntrusted) }

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// Name makes a source's name of what it calls itself, such as filesystem of secure-filesystem-server.
func Name(own string) string {
	words := slices.DeleteFunc(strings.Fields(unfitForName.ReplaceAllString(strings.ToLower(own), " ")), func(word string) bool {
		return slices.Contains([]string{"mcp", "server", "servers", "secure"}, word)
	})
	if len(words) == 0 {
		return "server"
	}
	return fmt.Sprintf("%.40s", strings.Join(words, "-"))
}

// Make drafts the files. The policy is known to load.
func Make(plan Plan) (Draft, error) {
	d, err := write(plan)
	if err != nil {
		return d, err
	}
	return d, d.check()
}

func write(plan Plan) (Draft, error) {
	s := &sheet{Plan: plan, Types: map[string]any{}}
	s.Agent = cmp.Or(plan.Agent, "assistant")
	var d Draft
	for _, source := range plan.Sources {
		for _, e := range s.add(source).Entries {
			d.Tools = append(d.Tools, e.Proposal)
		}
	}
	if !slices.ContainsFunc(d.Tools, func(p Proposal) bool { return p.LeftOut == "" }) {
		return d, errors.New("there is no tool that writ can put in a catalog")
	}
	d.Files = map[string]string{"tools.yaml": s.write("tools.yaml"), "rules.yaml": s.write("rules.yaml")}
	if plan.Task != "" {
		d.Files["tasks.yaml"] = s.write("tasks.yaml")
	}
	if plan.User != "" {
		d.TaskFile = s.write("task.yaml")
	}
	d.Files[RecordFile] = record{Version: recordVersion, Plan: plan, Files: d.Files, TaskFile: d.TaskFile}.encode()
	return d, nil
}

// Policy is Files without the record, for policy.Load.
func (d Draft) Policy() map[string]string {
	files := maps.Clone(d.Files)
	delete(files, RecordFile)
	return files
}

func (d Draft) check() error {
	_, err := policy.Load(d.Policy())
	return err
}
