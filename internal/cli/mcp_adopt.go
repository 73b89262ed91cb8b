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
	"github.com/writ/writ/internal/mcp/mcpconfig"
	"github.com/writ/writ/internal/mcp/mcpdesk"
	"github.com/writ/writ/internal/mcp/mcplink"
)

// adoption is the settings of `writ mcp init` without a server.
type adoption struct {
	client clientName
	file   string
	yes    bool
}

// clientName is a flag's value.
type clientName mcpconfig.Client

func (c *clientName) String() string { return string(*c) }
func (*clientName) Type() string     { return "name" }

func (c *clientName) Set(name string) error {
	if !slices.Contains(mcpconfig.Clients, mcpconfig.Client(name)) {
		return fmt.Errorf("the clients are %v", mcpconfig.Clients)
	}
	*c = clientName(name)
	return nil
}

func (c clientName) takes(client mcpconfig.Client) bool { return c == "" || c == clientName(client) }

func clientFlag(cmd *cobra.Command, name *clientName) {
	cmd.Flags().Var(name, "client", fmt.Sprintf("only this one of %v", mcpconfig.Clients))
}

// adopted is what `writ mcp init` reports of one client.
type adopted struct {
	Client  mcpconfig.Client `json:"client"`
	Session string           `json:"session"`
	Policy  string           `json:"policy"`
	Scope   string           `json:"scope"`
	// Tools are those of the servers that were drafted now.
	Tools []draft.Proposal `json:"tools"`
	// Outside says, by its key, why each server that stays in the client's configuration does.
	Outside map[string]string `json:"outside"`
	Edits   []mcpconfig.Edit  `json:"edits"`
	Applied bool              `json:"applied"`
}

func (a *app) initClients(ctx context.Context, settings adoption) error {
	project, err := os.Getwd()
	if err := cmp.Or(err, a.needData(), absolute(&settings.file)); err != nil {
		return err
	}
	places := map[mcpconfig.Client][]mcpconfig.Place{}
	for _, client := range mcpconfig.Clients {
		if settings.file == "" && settings.client.takes(client) {
			places[client] = client.Places(project)
		}
	}
	if settings.file != "" {
		client, inFile, err := mcpconfig.Client(settings.client).PlacesIn(settings.file, project)
		if err != nil {
			return err
		}
		places[client] = inFile
	}
	results := []*adopted{}
	var searched []string
	var failures []error
	for _, client := range mcpconfig.Clients {
		result, err := a.initClient(ctx, client, places[client], project, settings.yes)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", client, err))
		} else if result != nil {
			results = append(results, result)
		}
		for _, place := range places[client] {
			searched = append(searched, place.File)
		}
	}
	switch {
	case failures != nil:
		return errors.Join(failures...)
	case len(results) == 0:
		slices.Sort(searched)
		return fmt.Errorf("found no MCP server in %s: name another file with --config, or give one server's command after --", strings.Join(slices.Compact(searched), ", "))
	case a.json:
		return a.reportToCopy(map[string][]*adopted{"clients": results}, "")
	}
	return nil
}

// initClient gives nil for a client without servers.
func (a *app) initClient(ctx context.Context, client mcpconfig.Client, places []mcpconfig.Place, project string, yes bool) (*adopted, error) {
	if places == nil {
		return nil, nil
	}
	session, err := mcpconfig.OpenSession(a.mcpFolder(string(client), mcpconfig.SessionFile), client)
	if err != nil {
		return nil, err
	}
	found, err := session.Find(places, project)
	if err != nil || len(found)+len(session.Servers) == 0 {
		return nil, err
	}
	result := &adopted{
		Client: client, Session: session.Path, Policy: session.Policy(), Outside: map[string]string{},
		Scope: cmp.Or(a.scope, string(mcpdesk.Scope(session.Policy()))),
	}
	a.tell("%s\n\n", client)
	a.vetProjectServers(ctx, found, yes)
	if err := a.draftFound(ctx, found, result); err != nil {
		return nil, err
	}
	for _, f := range found {
		if f.Stays != "" {
			result.Outside[f.Key] = f.Stays
			a.tell("%s stays outside writ's session: %s.\n\n", visible.Line(f.Key), visible.Line(strings.TrimSuffix(f.Stays, ".")))
		}
	}
	found = slices.DeleteFunc(found, func(f mcpconfig.Found) bool { return f.Stays != "" })
	if len(found) == 0 && len(session.Servers) == 0 && len(result.Outside) > 0 {
		a.tell("There is no server to put behind writ.\n\n")
		return result, nil
	} else if len(found) == 0 {
		a.tell("There is no new server. These are behind writ: %s.\n\n", strings.Join(session.Names(), ", "))
		return result, nil
	}
	return result, a.moveServers(ctx, session, found, result, yes)
}

// vetProjectServers asks before it starts a command from a file that may have come with a repository.
func (a *app) vetProjectServers(ctx context.Context, found []mcpconfig.Found, yes bool) {
	for i, f := range found {
		if f.Stays != "" || !f.Place.InProject() || yes || !a.atTerminal() {
			continue
		}
		server, _ := f.Link(a.tokenFolder()) // Listing it reports what is wrong.
		if server.Command != nil && !a.agrees(ctx, visible.Line(fmt.Sprintf("%s runs %s. Start it?", f.Place.File, spacedJSON(server.Command)))) {
			found[i].Stays = "you did not want it started"
		}
	}
}

// draftFound adds the new servers to the policy, and notes in found those that cannot be listed.
func (a *app) draftFound(ctx context.Context, found []mcpconfig.Found, result *adopted) error {
	edited, err := readDraft(result.Policy)
	if err != nil {
		return err
	}
	before, _ := edited.Plan() // A new folder has none, and Redraft reports one that is damaged.
	byName := map[string]*mcpconfig.Found{}
	for i, f := range found {
		if f.Stays == "" {
			byName[f.Name] = &found[i]
		}
	}
	var fresh []draft.Source
	link := func(name string) (mcplink.Server, error) { return byName[name].Link(a.tokenFolder()) }
	for _, s := range a.surveyAll(ctx, slices.Sorted(maps.Keys(byName)), link) {
		known := slices.IndexFunc(before.Sources, func(old draft.Source) bool { return old.Name == s.Name })
		switch {
		case s.err != nil:
			byName[s.Name].Stays = s.err.Error()
		case len(s.Tools) == 0:
			byName[s.Name].Stays = "it has no tools"
		case known < 0:
			fresh = append(fresh, s.Source)
		case differs(before.Sources[known], s.Source):
			a.tell("%s differs from when it was drafted. To review that, run: %s\n\n", s.Name, a.commandHere("mcp accept"))
		}
	}
	if err := ctx.Err(); err != nil || fresh == nil {
		return err
	}
	var revision draft.Revision
	if edited.Files == nil {
		revision.Draft, err = draft.Make(draft.Plan{Task: sessionTask, Sources: fresh})
	} else {
		revision, err = draft.Redraft(edited, fresh, nil)
	}
	if err != nil {
		return err
	}
	for _, source := range fresh {
		a.tell("%s\n%s\n", source.Name, describeTools(source, revision.Tools))
	}
	result.Tools = slices.DeleteFunc(revision.Tools, func(p draft.Proposal) bool {
		return !slices.ContainsFunc(fresh, func(s draft.Source) bool { return s.Name == p.Source })
	})
	a.tell("%s", describeKept(revision.Kept))
	return saveDraft(result.Policy, edited, revision.Draft)
}

func differs(a, b draft.Source) bool {
	pins := func(s draft.Source) (all []string) {
		for _, tool := range s.Tools {
			all = append(all, string(tool.Pin))
		}
		return slices.Sorted(slices.Values(all))
	}
	return !slices.Equal(pins(a), pins(b)) || !slices.Equal(a.Folders, b.Folders)
}

func (a *app) moveServers(ctx context.Context, session *mcpconfig.Session, found []mcpconfig.Found, result *adopted, yes bool) error {
	command, err := a.proxyCommand("--servers", session.Path)
	if err != nil {
		return err
	}
	if result.Edits, err = session.Plan(found, command); err != nil {
		return err
	}
	a.tell("The policy is a proposal from what the tools say of themselves. Read it before you rely on it:\n\n  %s\n\n", result.Policy)
	a.tell("The servers' entries move to %s, and one takes their place:\n\n", session.Path)
	for _, edit := range result.Edits {
		a.tell("  %s\n", edit.Place.File)
		for _, key := range edit.Removed {
			a.tell("  - %s: {...}\n", spacedJSON(key))
		}
		if edit.Key != "" {
			a.tell("  + %s: %s\n", spacedJSON(edit.Key), spacedJSON(edit.Proxy))
		}
	}
	a.tell("\n")
	if !yes && !a.agrees(ctx, "Change the configuration?") {
		a.tell("The configuration is unchanged. To change it, run this again with --yes.\n\n")
		return nil
	}
	if err := session.Apply(result.Edits); err != nil {
		return err
	}
	result.Applied = true
	a.tell("Done. Restart the client. The old configuration is in %s, and the way back is: %s\n\n%s\n",
		filepath.Dir(result.Edits[0].Backup), a.commandHere("mcp undo", "--client", string(result.Client)), a.whileRunning(result.Scope))
	return nil
}

func (a *app) mcpUndo() *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo", Short: "Give MCP clients their servers back",
		Long: `Put each server that "writ mcp init" moved back in its client's configuration, and take writ's entry out.
Other changes to the configuration stay. So does the policy, which the next "writ mcp init" uses.`,
	}
	var only clientName
	clientFlag(cmd, &only)
	cmd.RunE = func(*cobra.Command, []string) error {
		sessions, err := a.sessions()
		if err != nil {
			return err
		}
		var restored []string
		for _, session := range sessions {
			if !only.takes(session.Client) {
				continue
			}
			files, err := session.Undo()
			if err != nil {
				return err
			}
			restored = append(restored, files...)
			if left := session.Names(); len(left) > 0 {
				a.tell("These have no place to go back to, and stay in %s: %s.\n", session.Path, strings.Join(left, ", "))
			}
		}
		if restored == nil {
			return fmt.Errorf("no client's servers have been moved to %s", a.mcpFolder())
		}
		return a.reportToCopy(map[string][]string{"restored": restored}, "Restored "+strings.Join(restored, " and ")+". Restart the client.")
	}
	return cmd
}
