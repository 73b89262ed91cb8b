package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/hook"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/local"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// currentProject is the working folder, without links.
func (a *app) currentProject() (string, error) {
	project, err := os.Getwd()
	if err == nil {
		project, err = filepath.EvalSymlinks(project)
	}
	if a.data == "" {
		err = errors.New("no data folder: give one with --data")
	}
	return project, cmp.Or(err, absolute(&a.data))
}

func (a *app) installation(clientName string) (hook.Installation, error) {
	c, err := hook.ClientNamed(clientName)
	if err != nil {
		return hook.Installation{}, usageError{err}
	}
	project, err := a.currentProject()
	return hook.Installation{Client: c, Project: project, State: a.hookState(project)}, err
}

// ownPath prefers the name on PATH, which is often a link that outlasts an upgrade.
func ownPath() (string, error) {
	self, err := os.Executable()
	if found, lookErr := exec.LookPath("writ"); err == nil && lookErr == nil {
		if target, _ := filepath.EvalSymlinks(found); target == self {
			return filepath.Abs(found)
		}
	}
	return self, err
}

func (a *app) hookInstall() *cobra.Command {
	cmd := &cobra.Command{
		Use: "install claude|codex|gemini", Short: "Put writ in front of a coding agent's tools, in this project",
		Long: `Draft a policy and a task in .writ/policy, unless there is one, and add writ to the client's hooks for this folder.
The hook starts a local writ when it needs one. With --server it uses a team's writ and that writ's policy instead.`,
		Example: "  writ hook install claude\n  writ hook install codex --server https://writ.example --token @app.token --host-token @host.token",
		Args:    cobra.ExactArgs(1), ValidArgs: hook.ClientNames,
	}
	wait, shared := hook.DefaultWait, sharedWrit{Version: 1}
	cmd.Flags().Var((*duration)(&wait), "wait", hookWaitUsage)
	cmd.Flags().StringVar(&shared.HostToken, "host-token", "", "with --server, a tool host's `token`, or @FILE; --token is an app's")
	cmd.Flags().StringVar(&shared.User, "user", "", "with --server, your `id` there (default your login name)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		i, err := a.installation(args[0])
		if err != nil {
			return err
		}
		self, selfErr := ownPath()
		home, homeErr := os.UserHomeDir()
		realHome, _ := filepath.EvalSymlinks(home)
		_, settingsErr := i.Installed()
		switch err := cmp.Or(selfErr, homeErr, settingsErr); {
		case err != nil:
			return err
		case runtime.GOOS == "windows":
			return errors.New("the hook reads commands as bash does, so on Windows it needs WSL")
		case shellguard.Within(i.Project, cmp.Or(realHome, home)):
			return usagef("%s holds your home folder: run this in a project's folder", i.Project)
		case strings.Contains(self+i.Project+a.data, "$"):
			return errors.New("the paths of writ, its data folder and the project may not hold $, which clients expand in their settings")
		case a.server == "" && shared.HostToken+shared.User != "":
			return usagef("--host-token and --user need --server")
		}
		flags := "--project " + shellWord(i.Project) + " --data " + shellWord(a.data)
		if wait != hook.DefaultWait {
			flags += " --wait " + (*duration)(&wait).String()
		}
		if a.server != "" {
			flags += " --shared"
			err = a.saveSharedWrit(cmd.Context(), i, shared)
		}
		if err != nil {
			return err
		}
		return a.install(i, home, self, flags, wait)
	}
	return cmd
}

func (a *app) install(i hook.Installation, home, self, flags string, wait time.Duration) error {
	drafted, err := hook.WriteDraft(i.Project)
	if err != nil {
		return err
	}
	if err := checkHookPolicy(i.Project); err != nil {
		return err
	}
	if err := i.Install(shellWord(self), flags, wait); err != nil {
		return err
	}
	var p page
	if drafted {
		p.line("Drafted a policy and a task in .writ/policy.")
	} else {
		p.line("Kept the policy in .writ/policy.")
	}
	p.line("Added writ to the hooks in %s. That file now names paths of this machine, so do not commit it.", i.Client.Settings)
	steps := []string{"Read .writ/policy/rules.yaml, which says what needs a question.", i.Client.Trust}
	if a.server != "" {
		steps[0] = "The policy that counts is the server's. Its admin activates this one with: writ policy push .writ/policy"
	} else {
		steps = append(steps, "To answer questions outside the client's own prompt, run: writ approval watch")
	}
	for _, path := range i.SwitchedOff(home) {
		steps = append(steps, path+" turns all hooks off. Until you change that, nothing is checked.")
	}
	p.line("")
	p.line("What is left to do:")
	for _, step := range steps {
		p.line("  - %s", step)
	}
	p.line("")
	p.line("This is no sandbox: the project's own code can do anything. Turn on the client's sandbox too.")
	return a.reportToCopy(map[string]any{"policy": hook.PolicyFolder(i.Project), "drafted": drafted, "settings": i.Path(), "to_do": steps}, strings.TrimSpace(p.String()))
}

func checkHookPolicy(project string) error {
	files, err := policydir.Read(hook.PolicyFolder(project))
	if err != nil {
		return err
	}
	bundle, err := policy.Load(files)
	if err != nil {
		return fmt.Errorf("the policy in .writ/policy does not load:\n%w", err)
	}
	if bundle.Task(hook.TaskName) == nil {
		return fmt.Errorf("the policy in .writ/policy has no task %q; move it away to get a new draft", hook.TaskName)
	}
	return nil
}

// saveSharedWrit keeps the credentials once the server has accepted each in its role.
func (a *app) saveSharedWrit(ctx context.Context, i hook.Installation, shared sharedWrit) error {
	var tokenErr, hostErr error
	shared.Token, tokenErr = a.expandFlag("token", a.token)
	shared.HostToken, hostErr = a.expandFlag("host-token", shared.HostToken)
	if err := cmp.Or(tokenErr, hostErr, absolute(&a.tlsCA, &a.tlsCert, &a.tlsKey)); err != nil {
		return err
	}
	shared.Server, shared.Scope, shared.TLSCA, shared.TLSCert, shared.TLSKey = a.server, a.scope, a.tlsCA, a.tlsCert, a.tlsKey
	shared.HostToken, shared.User = cmp.Or(shared.HostToken, shared.Token), cmp.Or(shared.User, local.User())
	c, err := a.connectSharedHook(shared)
	if err != nil {
		return err
	}
	defer c.App.Close()
	defer c.Host.Close()
	if !api.TaskStart.Allows(c.App.Caller().Role) || !api.Verify.Allows(c.Host.Caller().Role) {
		return usagef("--server needs two credentials: --token for an app with the task %s, and --host-token for a tool host", hook.TaskName)
	}
	for _, each := range []*client.Client{c.App, c.Host} {
		_, err := client.Do(ctx, each, api.TicketCheck, &writv1.TicketRequest{CapID: writv1.NewCapID()})
		if errors.Is(err, writv1.Unauthenticated) || passing(err) {
			return err
		}
	}
	text, err := json.Marshal(shared)
	return cmp.Or(err, os.MkdirAll(i.State, 0o700), os.WriteFile(a.sharedWritPath(i.Project, i.Client), text, 0o600))
}

func (a *app) hookUninstall() *cobra.Command {
	return &cobra.Command{
		Use: "uninstall claude|codex|gemini", Short: "Take writ out of a coding agent's hooks, in this project",
		Args: cobra.ExactArgs(1), ValidArgs: hook.ClientNames,
		RunE: func(_ *cobra.Command, args []string) error {
			i, err := a.installation(args[0])
			if err != nil {
				return err
			}
			removed, err := i.Uninstall()
			if err != nil {
				return err
			}
			if err := os.Remove(a.sharedWritPath(i.Project, i.Client)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			text := i.Client.Settings + " has no hooks of writ's."
			if removed {
				text = "Took writ out of " + i.Client.Settings + ". The policy in .writ and the audit log are still there."
			}
			return a.reportToCopy(map[string]any{"settings": i.Path(), "removed": removed}, text)
		},
	}
}
