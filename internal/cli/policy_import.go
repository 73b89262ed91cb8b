package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/toollist"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/proto/writv1"
)

// importing is the settings of "writ policy import".
type importing struct {
	dir, name, agent, task, prefix string
	only                           []string
	dryRun                         bool
}

// imported is what the command did.
type imported struct {
	Folder  string           `json:"folder"`
	Task    string           `json:"task"`
	Tools   []draft.Proposal `json:"tools"`
	Changes []draft.Change   `json:"changes"`
	Files   []fileDiff       `json:"files"`
	Kept    []string         `json:"kept"`

	first bool
}

func (a *app) policyImport() *cobra.Command {
	var settings importing
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Draft a policy from an OpenAPI file or a list of tools",
		Long: `Draft tools, rules and a task from an OpenAPI 3.0 or 3.1 file, or from a JSON list of tools in the MCP, OpenAI or
Anthropic form. FILE may be - for standard input. Reads run freely, and all else asks a person.

Run again, it shows what changed and keeps your edits. Under another --name, it adds to the policy.`,
		Example: "  writ policy import openapi.yaml\n  writ policy import github.json --only 'issues_*' --dry-run",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("give one file, or - for standard input")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			source, err := a.readTools(args[0], settings.only)
			if err != nil {
				return err
			}
			result, err := settings.apply(source)
			if err != nil {
				return err
			}
			return a.reportToCopy(result, result.describe(settings.dryRun))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&settings.dir, "policy", defaultFolder, "the folder to write, or to bring up to date")
	flags.StringVar(&settings.name, "name", "", "the start of the actions' names (default: from the API's title or the file's name)")
	flags.StringVar(&settings.prefix, "prefix", "", "text to put before each tool's name, where two files have the same names")
	flags.StringVar(&settings.agent, "agent", "assistant", "the agent of a new policy")
	flags.StringVar(&settings.task, "task", "assist", "the task of a new policy")
	flags.StringSliceVar(&settings.only, "only", nil, "take only the tools with these names, in which * matches anything")
	flags.BoolVar(&settings.dryRun, "dry-run", false, "show what would change, and write nothing")
	return cmd
}

func (a *app) readTools(file string, only []string) (draft.Source, error) {
	input := a.stdin
	if file == "-" {
		file = "standard input"
	} else {
		opened, err := os.Open(file)
		if err != nil {
			return draft.Source{}, err
		}
		defer opened.Close()
		input = opened
	}
	data, err := io.ReadAll(io.LimitReader(input, toollist.MaxBytes+1))
	if err != nil {
		return draft.Source{}, err
	}
	source, err := toollist.Read(file, data)
	if source.Name == "" {
		source.Name = "tools"
		if input != a.stdin {
			source.Name = draft.Name(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
		}
	}
	if err != nil || len(only) == 0 {
		return source, err
	}
	matches := func(pattern string, tool draft.Tool) bool {
		matched, _ := path.Match(pattern, tool.Name) // A malformed pattern is reported as matching nothing.
		return matched
	}
	for _, pattern := range only {
		if !slices.ContainsFunc(source.Tools, func(tool draft.Tool) bool { return matches(pattern, tool) }) {
			return source, usagef("--only %q matches no tool; the first is %q", pattern, source.Tools[0].Name)
		}
	}
	source.Tools = slices.DeleteFunc(source.Tools, func(tool draft.Tool) bool {
		return !slices.ContainsFunc(only, func(pattern string) bool { return matches(pattern, tool) })
	})
	return source, nil
}

func (s importing) apply(source draft.Source) (*imported, error) {
	edited, err := readDraft(s.dir)
	if err != nil {
		return nil, err
	}
	before, _ := edited.Plan() // A new folder has none, and Redraft reports one that is damaged.
	source.Name, source.Prefix = s.identify(source, before.Sources)
	var revision draft.Revision
	if edited.Files == nil {
		revision.Draft, err = draft.Make(draft.Plan{Agent: writv1.AgentName(s.agent), Task: s.task, Sources: []draft.Source{source}})
	} else {
		revision, err = draft.Redraft(edited, []draft.Source{source}, nil)
	}
	if err != nil {
		return nil, err
	}
	plan, err := revision.Plan()
	if err != nil {
		return nil, err
	}
	result := &imported{Folder: s.dir, Task: plan.Task, Changes: revision.Changes, Kept: revision.Kept, first: edited.Files == nil}
	result.Tools = slices.DeleteFunc(revision.Tools, func(p draft.Proposal) bool { return p.Source != source.Name })
	changed := maps.Clone(revision.Files)
	maps.DeleteFunc(changed, func(name, text string) bool { return text == edited.Files[name] })
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if name != draft.RecordFile && !result.first {
			result.Files = append(result.Files, fileDiff{name, diffFile(name, edited.Files[name], name, changed[name])})
		}
	}
	if s.dryRun {
		return result, nil
	}
	return result, writeFiles(s.dir, changed, 0o777)
}

// identify finds the source that a file was imported as before, even if it has been renamed, or names a new one.
func (s importing) identify(source draft.Source, known []draft.Source) (name, prefix string) {
	names := map[string]bool{}
	for _, tool := range source.Tools {
		names[tool.Name] = true
	}
	name = cmp.Or(s.name, source.Name)
	if i := slices.IndexFunc(known, func(old draft.Source) bool { return old.Name == name }); i >= 0 {
		return name, cmp.Or(s.prefix, known[i].Prefix)
	}
	for _, old := range known {
		shared := slices.DeleteFunc(slices.Clone(old.Tools), func(tool draft.Tool) bool { return !names[tool.Name] })
		if s.name == "" && old.Prefix == s.prefix && 2*len(shared) > len(old.Tools) {
			return old.Name, old.Prefix
		}
	}
	return name, s.prefix
}

// readDraft gives a folder's policy with its record, or no files if the folder is new or empty.
func readDraft(dir string) (draft.Draft, error) {
	record, err := os.ReadFile(filepath.Join(dir, draft.RecordFile))
	if errors.Is(err, fs.ErrNotExist) {
		if refuseUsedFolder(dir) != nil {
			return draft.Draft{}, fmt.Errorf("%s has files that writ did not draft; name a new folder with --policy, such as %s, with an --agent and a --task of its own",
				dir, filepath.Join(dir, "imported"))
		}
		return draft.Draft{}, nil
	}
	if err != nil {
		return draft.Draft{}, err
	}
	files, err := policydir.Read(dir)
	if err != nil {
		return draft.Draft{}, err
	}
	files[draft.RecordFile] = string(record)
	return draft.Draft{Files: files}, nil
}

// maxListed is how many tools of a first draft are listed. The files say the same of each.
const maxListed = 60

func (r *imported) describe(dryRun bool) string {
	var out page
	if r.first {
		r.describeTools(&out)
	} else {
		r.describeChanges(&out)
	}
	switch folder := shellWord(r.Folder); {
	case dryRun:
		out.line("Nothing was written.")
	case r.first:
		fmt.Fprintf(&out, `Wrote tools.yaml, rules.yaml and tasks.yaml to %[1]s. They are a guess, and the task %[2]s covers every resource: narrow it. Next:

  writ policy check %[1]s
  writ up --policy %[1]s`, folder, r.Task)
	case len(r.Files) > 0:
		out.line("Updated %s.", folder)
	default:
		out.line("%s is up to date.", folder)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func treatment(p draft.Proposal) string {
	switch {
	case p.LeftOut != "":
		return "left out"
	case p.Confirm:
		return "asks"
	}
	return "runs"
}

func (r *imported) describeTools(out *page) {
	counts := map[string]int{}
	for _, p := range r.Tools {
		counts[treatment(p)]++
		if len(r.Tools) <= maxListed || p.LeftOut != "" {
			out.line("%s", strings.TrimSpace(fmt.Sprintf("%-8s  %s  %s", treatment(p), p.Name, cmp.Or(p.LeftOut, strings.Join(p.Resources, " ")))))
		}
	}
	out.line("Run freely: %d. Ask a person: %d. Left out: %d.", counts["runs"], counts["asks"], counts["left out"])
}

func (r *imported) describeChanges(out *page) {
	drafted := map[string]draft.Proposal{}
	for _, p := range r.Tools {
		drafted[p.Name] = p
	}
	for _, change := range r.Changes {
		switch p := drafted[change.Tool]; {
		case change.After == "":
			out.line("removed  %s", change.Tool)
		case change.Before == "":
			out.line("%s", strings.TrimSpace(fmt.Sprintf("added    %s (%s) %s", change.Tool, treatment(p), p.LeftOut)))
		default:
			out.line("changed  %s", change.Tool)
		}
	}
	for _, file := range r.Files {
		out.WriteString("\n" + visible.Lines(file.Diff))
	}
	for _, place := range r.Kept {
		out.line("Kept your edit, where the new draft differs: %s", place)
	}
}
