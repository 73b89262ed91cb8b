// Command shell puts recorded shell commands to writ's hook under the drafted policy, and reports which of them ask and why.
// No command is run.
//
//	go run ./bench/shell [-also FOLDER] FOLDER
//
// Each line of the folder's .jsonl files is {"run": SESSION, "command": TEXT}.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writ/writ/internal/hook"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/client"
)

func main() {
	project := flag.String("project", "/projects", "the project's folder, as the commands name it")
	also := flag.String("also", "", "another folder that counts as part of the project")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: shell [-project FOLDER] [-also FOLDER] FOLDER")
		os.Exit(2)
	}
	if err := run(context.Background(), flag.Arg(0), *project, *also); err != nil {
		fmt.Fprintln(os.Stderr, "shell:", err)
		os.Exit(1)
	}
}

type recorded struct{ Run, Command string }

func readCommands(folder string) (commands []recorded, err error) {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.jsonl"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for lines := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))); ; {
			var each recorded
			if err := lines.Decode(&each); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			commands = append(commands, each)
		}
	}
	if len(commands) == 0 {
		return nil, fmt.Errorf("%s has no .jsonl file with commands", folder)
	}
	return commands, nil
}

func run(ctx context.Context, folder, project, also string) error {
	commands, err := readCommands(folder)
	if err != nil {
		return err
	}
	temporary, err := os.MkdirTemp("", "writ-shell-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temporary)
	root, _ := filepath.EvalSymlinks(temporary)
	server, err := stack.Start(ctx, stack.Config{Data: root + "/data"})
	if err != nil {
		return err
	}
	defer server.Close()
	h, err := newHook(server, root, also)
	if err != nil {
		return err
	}
	stopped := map[string][]string{}
	for _, each := range commands {
		// An empty folder stands in for the project, whose files the recordings do not have.
		why, err := judge(ctx, h, each.Run, strings.ReplaceAll(each.Command, project, h.Project))
		if err != nil {
			return err
		}
		if why != "" {
			stopped[why] = append(stopped[why], each.Command)
		}
	}
	report(len(commands), stopped)
	return nil
}

func newHook(server *stack.Stack, root, also string) (*hook.Hook, error) {
	if err := server.Announce(); err != nil {
		return nil, err
	}
	address, token, err := stack.Find(root + "/data")
	if err != nil {
		return nil, err
	}
	admin, err := client.Connect(address.HTTP, token)
	if err != nil {
		return nil, err
	}
	h := &hook.Hook{
		Client: hook.Claude, Project: root + "/project", Home: root + "/home", State: root + "/data/hooks", User: "user",
		Connect: func(context.Context) (hook.Connection, error) { return hook.Connection{App: admin, Host: admin}, nil },
	}
	if _, err := hook.WriteDraft(h.Project); err != nil || also == "" {
		return h, err
	}
	path := filepath.Join(hook.PolicyFolder(h.Project), "rules.yaml")
	rules, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return h, os.WriteFile(path, bytes.Replace(rules, []byte(`"[context.project]"`), fmt.Appendf(nil, `"[context.project, '%s']"`, also), 1), 0o600)
}

// judge gives the hook's reason for not letting a command pass. A question counts as answered with yes.
func judge(ctx context.Context, h *hook.Hook, session, command string) (string, error) {
	message, err := json.Marshal(map[string]any{
		"hook_event_name": "PreToolUse", "session_id": session, "cwd": h.Project, "tool_name": "Bash", "tool_input": map[string]string{"command": command},
	})
	var out bytes.Buffer
	if err := cmp.Or(err, h.Serve(ctx, bytes.NewReader(message), &out)); err != nil || out.Len() == 0 {
		return "", err
	}
	var answer struct {
		HookSpecificOutput struct{ PermissionDecision, PermissionDecisionReason string }
	}
	err = json.Unmarshal(out.Bytes(), &answer)
	return answer.HookSpecificOutput.PermissionDecision + ": " + answer.HookSpecificOutput.PermissionDecisionReason, err
}

func report(total int, stopped map[string][]string) {
	count := 0
	reasons := slices.SortedFunc(maps.Keys(stopped), func(a, b string) int { return cmp.Or(len(stopped[b])-len(stopped[a]), strings.Compare(a, b)) })
	for _, why := range reasons {
		count += len(stopped[why])
		fmt.Printf("%4d  %s\n      such as %.150q\n", len(stopped[why]), why, stopped[why][0])
	}
	fmt.Printf("%d of %d commands (%.1f%%) do not pass without a question\n", count, total, 100*float64(count)/float64(total))
}
