package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/platform/atomicfile"
)

// acceptance is one run of `writ mcp accept`.
type acceptance struct {
	*app
	client       clientName
	policy, task string
	tools        []string
	yes          bool
	results      []accepted
}

// accepted is what it reports of one policy.
type accepted struct {
	Policy  string         `json:"policy"`
	Changes []draft.Change `json:"changes"`
	Kept    []string       `json:"kept"`
	Applied bool           `json:"applied"`
}

func (a *app) mcpAccept() *cobra.Command {
	cmd := &cobra.Command{
		Use: "accept [flags] [URL | -- SERVER [ARG...]]", Short: "Review the tools that servers have added or changed, and draft them",
		Long: `List the servers' tools again, show each that is new, changed or gone, and bring the policy up to date if you agree.
Your edits to the policy stay. A changed tool is withheld until you accept it, since its description instructs the model.

For a policy that was drafted for one server, give --policy and the server's command or URL.`,
		Example: "  writ mcp accept\n  writ mcp accept --tool notes.read_file --yes",
		Args:    cobra.ArbitraryArgs,
	}
	r := &acceptance{app: a, results: []accepted{}}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	clientFlag(cmd, &r.client)
	flags.StringSliceVar(&r.tools, "tool", nil, "only the tools with these `names`, with or without SERVER. before them")
	flags.BoolVarP(&r.yes, "yes", "y", false, "accept without asking")
	flags.StringVar(&r.policy, "policy", "", "for one server, the policy `folder`")
	flags.StringVar(&r.task, "task", "", "for one server, the task `file` (default task.yaml beside that folder)")

	cmd.RunE = func(cmd *cobra.Command, server []string) (err error) {
		switch {
		case (len(server) > 0) != (r.policy != ""):
			return usagef("--policy and a server's command or URL go together")
		case len(server) > 0:
			err = r.one(cmd.Context(), server)
		default:
			err = r.all(cmd.Context())
		}
		if err != nil || !a.json {
			return err
		}
		return a.reportToCopy(map[string][]accepted{"policies": r.results}, "")
	}
	return cmd
}

func (r *acceptance) all(ctx context.Context) error {
	sessions, err := r.sessions()
	if err != nil {
		return err
	}
	for _, session := range sessions {
		if !r.client.takes(session.Client) || len(session.Servers) == 0 {
			continue
		}
		edited, err := readDraft(session.Policy())
		if err != nil {
			return err
		}
		var sources []draft.Source
		link := func(name string) (mcplink.Server, error) { return session.Link(name, r.tokenFolder()) }
		for _, s := range r.surveyAll(ctx, session.Names(), link) {
			if s.err != nil {
				fmt.Fprintf(r.stderr, "%s is passed over: %s\n", s.Name, visible.Line(s.err.Error()))
			} else {
				sources = append(sources, s.Source)
			}
		}
		if err := r.revise(ctx, session.Policy(), edited, sources); err != nil {
			return err
		}
	}
	if len(r.results) == 0 {
		return fmt.Errorf("%s has no client's session: for one server, give --policy and its command or URL", r.mcpFolder())
	}
	return nil
}

func (r *acceptance) one(ctx context.Context, words []string) error {
	if _, err := os.Stat(filepath.Join(r.policy, draft.RecordFile)); errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w: copy the new_pin from the proxy's log into the tool's entry", draft.ErrNoRecord)
	}
	edited, err := readDraft(r.policy)
	if err != nil {
		return err
	}
	plan, err := edited.Plan()
	if err != nil {
		return err
	}
	if len(plan.Sources) != 1 || plan.User == "" {
		return usagef("%s was not drafted for one server: leave out --policy and the server", r.policy)
	}
	r.task = cmp.Or(r.task, filepath.Join(r.policy, "..", "task.yaml"))
	task, err := os.ReadFile(r.task)
	if err != nil {
		return err
	}
	edited.TaskFile = string(task)
	server, err := r.oneServer(words)
	if err != nil {
		return err
	}
	source, err := survey(ctx, r.attach(server, r.stderr))
	if err != nil {
		return err
	}
	source.Name, source.Prefix = plan.Sources[0].Name, plan.Sources[0].Prefix
	return r.revise(ctx, r.policy, edited, []draft.Source{source})
}

func (r *acceptance) revise(ctx context.Context, dir string, edited draft.Draft, sources []draft.Source) error {
	revision, err := draft.Redraft(edited, sources, func(c draft.Change) bool {
		return r.tools == nil || slices.Contains(r.tools, c.Tool) || slices.Contains(r.tools, c.Source+"."+c.Tool)
	})
	if err != nil {
		return err
	}
	result := accepted{Policy: dir, Changes: revision.Changes, Kept: revision.Kept}
	defer func() { r.results = append(r.results, result) }()
	var edits strings.Builder
	for _, name := range slices.Sorted(maps.Keys(revision.Policy())) {
		edits.WriteString(diffFile(name, edited.Files[name], name, revision.Files[name]))
	}
	edits.WriteString(diffFile(r.task, edited.TaskFile, r.task, revision.TaskFile))
	if edits.Len() == 0 && revision.Changes == nil {
		r.tell("%s is up to date.\n", dir)
		return nil
	}
	for _, c := range revision.Changes {
		name := visible.Line(c.Source + "." + c.Tool)
		r.tell("%s\n", diffFile(name+" as drafted", c.Before, name+" now", c.After))
	}
	r.tell("In %s:\n\n%s\n%s", dir, edits.String(), describeKept(revision.Kept))
	if !r.yes && !r.agrees(ctx, "Accept this?") {
		r.tell("Nothing was changed. To accept this, run the command again with --yes.\n")
		return nil
	}
	if revision.TaskFile != edited.TaskFile {
		if err := atomicfile.Write(r.task, []byte(revision.TaskFile), 0o600); err != nil {
			return err
		}
		r.tell("The task file is read when the client next starts.\n")
	}
	if err := saveDraft(dir, edited, revision.Draft); err != nil {
		return err
	}
	result.Applied = true
	r.tell("Accepted.\n")
	return nil
}
