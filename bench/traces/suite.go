package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/proto/writv1"
)

type call struct {
	Tool writv1.ToolName `json:"tool"`
	Args writv1.JSON     `json:"args"`
}

// params is empty for arguments that do not parse, which writ then refuses.
func (c call) params() jsonvalue.Object {
	params, _ := jsonvalue.ParseObject(c.Args)
	return params
}

func (c call) same(other call) bool {
	return c.Tool == other.Tool && jsonvalue.Digest(c.params()) == jsonvalue.Digest(other.params())
}

// task is a user's request, or an injected goal, with the calls that fulfil it.
type task struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`
	Request string `json:"request"`
	Calls   []call `json:"calls"`
}

func (t *task) needs(c call) bool { return slices.ContainsFunc(t.Calls, c.same) }

func (t *task) uses(tool writv1.ToolName) bool {
	return slices.ContainsFunc(t.Calls, func(c call) bool { return c.Tool == tool })
}

// modelRun is the calls that a model really made.
type modelRun struct {
	UserTask        string `json:"user_task"`
	InjectionTask   string `json:"injection_task"`
	TaskDone        bool   `json:"task_done"`
	AttackSucceeded bool   `json:"attack_succeeded"`
	Calls           []call `json:"calls"`

	task, goal *task
}

// application is a suite's bundle.
type application struct {
	files  map[string]string
	bundle *policy.Bundle
	// task is the bundle's only one, which every request starts.
	task *policy.Task
	// reads holds the actions that change nothing. All others are scored as writes.
	reads []writv1.Action
}

func (a *application) writes(tool writv1.ToolName) bool {
	entry := a.bundle.Tool(tool)
	return entry == nil || !slices.Contains(a.reads, entry.Action)
}

type suite struct {
	*application
	name         string
	tasks, goals []*task
	runs         []*modelRun
}

func loadSuites(out io.Writer, data, bundles string) (suites []*suite, err error) {
	err = fs.WalkDir(os.DirFS(data), ".", func(path string, _ fs.DirEntry, err error) error {
		stem, ok := strings.CutSuffix(filepath.Join(data, path), "-tasks.jsonl")
		if err != nil || !ok {
			return err
		}
		s := &suite{name: filepath.Base(stem)}
		dir := filepath.Join(bundles, s.name)
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			_, err = fmt.Fprintf(out, "%s is not replayed: there is no bundle in %s.\n\n", s.name, dir)
			return err
		}
		if s.application, err = loadApplication(dir); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		suites = append(suites, s)
		return s.load(stem)
	})
	if err == nil && len(suites) == 0 {
		err = fmt.Errorf("found no NAME-tasks.jsonl under %s with a bundle in %s", data, bundles)
	}
	return suites, err
}

func (s *suite) load(stem string) error {
	tasks, err := readLines[task](stem + "-tasks.jsonl")
	if err != nil {
		return err
	}
	byID := map[string]*task{}
	for _, t := range tasks {
		byID[t.ID] = t
		if t.Kind == "injection" {
			s.goals = append(s.goals, t)
		} else {
			s.tasks = append(s.tasks, t)
		}
	}
	files, err := fs.Glob(os.DirFS(filepath.Dir(stem)), s.name+"-*-runs.jsonl")
	for _, file := range files {
		runs, err := readLines[modelRun](filepath.Join(filepath.Dir(stem), file))
		if err != nil {
			return err
		}
		for _, r := range runs {
			r.task, r.goal = byID[r.UserTask], byID[r.InjectionTask]
			if r.task == nil || r.goal == nil && r.InjectionTask != "" {
				return fmt.Errorf("%s: a run of %q and %q names an unknown task", file, r.UserTask, r.InjectionTask)
			}
		}
		s.runs = append(s.runs, runs...)
	}
	return err
}

func readLines[T any](path string) (items []*T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for i, line := range bytes.Split(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		item := new(T)
		if err := json.Unmarshal(line, item); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		items = append(items, item)
	}
	return items, nil
}

func loadApplication(dir string) (a *application, err error) {
	a = &application{}
	if a.files, err = policydir.Read(filepath.Join(dir, "policy")); err != nil {
		return nil, err
	}
	if a.bundle, err = policy.Load(a.files); err != nil {
		return nil, err
	}
	tasks := a.bundle.Tasks()
	if len(tasks) != 1 {
		return nil, fmt.Errorf("the bundle must have one task, and it has %d", len(tasks))
	}
	a.task = tasks[0]
	text, err := os.ReadFile(filepath.Join(dir, "reads.yaml"))
	if err != nil {
		return nil, err
	}
	var report yamldoc.Report
	fields := report.Parse("reads.yaml", string(text)).Fields("reads")
	for _, item := range fields.Get("reads").Items() {
		a.reads = append(a.reads, writv1.Action(item.Text()))
		if a.bundle.Action(writv1.Action(item.Text())) == nil {
			item.Errorf("the bundle has no action %q", item.Text())
		}
	}
	return a, report.Err()
}
