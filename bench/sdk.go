package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/writ/writ/internal/testing/scripttest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// guardedCalls times a guarded call from Python and TypeScript, in turn with its two steps as bare HTTP requests from the same process.
func guardedCalls(b *session) error {
	for _, prepare := range [][]string{{"tools/sdk-env.sh"}, {"npm", "--prefix", "sdk/typescript", "run", "prepack"}} {
		if output, err := exec.CommandContext(b.ctx, prepare[0], prepare[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", prepare, err, output)
		}
	}
	env, err := b.startForPackages()
	if err != nil {
		return err
	}
	for _, language := range []struct {
		name, peer string
		command    []string
	}{
		{"Python", "httpx", []string{scripttest.PythonProgram(), "bench/sdk/calls.py", "sync"}},
		{"asynchronous Python", "httpx", []string{scripttest.PythonProgram(), "bench/sdk/calls.py", "async"}},
		{"TypeScript", "fetch", []string{"node", "bench/sdk/calls.mjs"}},
	} {
		for _, size := range []struct{ name, bytes, calls string }{{"", "0", "1001"}, {", 1 MiB", "1048576", "31"}} {
			command := exec.CommandContext(b.ctx, language.command[0], append(language.command[1:], size.bytes, size.calls)...)
			command.Env, command.Stderr = append(os.Environ(), env...), os.Stderr
			var guarded, bare time.Duration
			output, err := command.Output()
			if err == nil {
				_, err = fmt.Sscan(string(output), &guarded, &bare)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", language.name, err)
			}
			b.report.latency("A guarded call from "+language.name+size.name, "Two bare requests, "+language.peer, guarded, bare, 0.5, 1)
		}
	}
	return nil
}

// startForPackages gives the settings of a server that has the task "work", and in TICKET one of its tickets for bare requests.
func (b *session) startForPackages() ([]string, error) {
	s, err := b.startWrit(work{1, rules})
	if err != nil {
		return nil, err
	}
	files := s.work.policy()
	files["tasks.yaml"] = fmt.Sprintf(`tasks: {work: {agent: %s, ttl: 1h, grants: [{actions: [%s], resources: ["order:1"]}]}}`, agent, actionName(0))
	if _, err := client.Do(b.ctx, s.admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: files}); err != nil {
		return nil, err
	}
	app, err := client.Do(b.ctx, s.admin, api.CredentialCreate, &writv1.CredentialCreateRequest{
		Role: writv1.RoleApp, Name: "packages", Tasks: []writv1.TaskName{"work"},
	})
	if err != nil {
		return nil, err
	}
	started, err := client.Do(b.ctx, s.admin, api.TaskStart, &writv1.TaskStartRequest{Task: "work", User: s.work.user(0)})
	return []string{
		"PYTHONPATH=sdk/python/src", "WRIT_SERVER=" + s.address.HTTP, "WRIT_TOKEN=" + app.Token.Reveal(), "WRIT_TOOL_TOKEN=" + s.toolToken.Reveal(),
		fmt.Sprintf(`TICKET={"cap_id":%q,"cap_token":%q,"agent":%q}`, started.GetCapID(), started.GetCapToken().Reveal(), agent),
	}, err
}
