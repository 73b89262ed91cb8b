package hook

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/hook/disk"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/proto/writv1"
)

// The tools of the policy, which stand for those of all three clients.
const (
	toolShell  writv1.ToolName = "shell"
	toolList   writv1.ToolName = "list_files"
	toolRead   writv1.ToolName = "read_files"
	toolWrite  writv1.ToolName = "write_files"
	toolFetch  writv1.ToolName = "fetch"
	toolSearch writv1.ToolName = "web_search"
	toolOther  writv1.ToolName = "client_tool"
	toolMCP    writv1.ToolName = "mcp_tool"
)

// call is a client's call as the policy sees it.
type call struct {
	tool   writv1.ToolName
	params jsonvalue.Object
	// refusal is the hook's own reason to block it, fit for a model.
	refusal error
	// generic is set for an MCP tool that is called under its own name, and is the call to make if the policy has no such tool.
	generic *call
}

// translation turns one message into a call.
type translation struct {
	*Hook
	*message
	input   jsonvalue.Object
	files   map[string]string
	catalog *shellguard.Catalog
	disk    *disk.Disk
	guard   *pathguard.Guard
}

func (h *Hook) translate(m *message, files map[string]string) (call, error) {
	input, err := jsonvalue.ParseObject(m.Input)
	if err != nil {
		return call{}, fmt.Errorf("the arguments of %.80q: %w", m.Tool, err)
	}
	catalog, err := policy.ShellCatalog(files)
	if err != nil {
		return call{}, h.unloadable(err)
	}
	t := &translation{Hook: h, message: m, input: input, files: files, catalog: catalog, disk: disk.New(catalog.Secrets)}
	t.guard = h.guard(files, m.Directory)
	if name, isMCP := m.mcpName(); isMCP {
		return t.mcp(name)
	}
	if m.Remote {
		return t.other(), nil
	}
	switch m.Tool {
	case "Bash", "run_shell_command", "Monitor":
		if t.text("command") != "" && input["ws"] == nil {
			return t.shell(), nil
		}
	case "Read", "read_file", "view_image":
		return t.onFiles(toolRead, t.text("file_path"), t.text("path")), nil
	case "Write", "Edit", "MultiEdit", "NotebookEdit", "write_file":
		return t.onFiles(toolWrite, t.text("file_path"), t.text("notebook_path")), nil
	case "replace":
		return t.replace(), nil
	case "apply_patch":
		return t.onFiles(toolWrite, patchedFiles(t.text("command"))...), nil
	case "Glob", "glob", "LS", "list_directory":
		return t.onFiles(toolList, globRoot(t.folder(), t.text("pattern"))), nil
	case "Grep", "grep_search", "search_file_content":
		return t.grep(), nil
	case "read_many_files":
		return t.readMany(), nil
	case "WebFetch", "web_fetch":
		return t.fetch(), nil
	case "WebSearch", "google_web_search":
		return call{tool: toolSearch, params: jsonvalue.Object{"input": t.shown()}}, nil
	}
	return t.other(), nil
}

func (t *translation) text(key string) string {
	text, _ := t.input[key].(string)
	return text
}

// maxShown bounds the arguments that are sent whole. Larger ones are bound by their digest.
const maxShown = 64 << 10

// shown is the client's arguments, for the person who approves the call.
func (t *translation) shown() jsonvalue.Object {
	if len(t.Input) <= maxShown {
		return t.input
	}
	return jsonvalue.Object{
		"start":  strings.ToValidUTF8(string(t.Input[:maxShown/16]), ""),
		"bytes":  jsonvalue.Number(fmt.Sprint(len(t.Input))),
		"sha256": fmt.Sprintf("%x", sha256.Sum256(t.Input)),
	}
}

func (t *translation) named(tool writv1.ToolName, name string) call {
	return call{tool: tool, params: jsonvalue.Object{"name": name, "input": t.shown()}, refusal: t.guard.CheckAsIs(nil, t.input, pathguard.Read)}
}

func (t *translation) other() call { return t.named(toolOther, t.Tool) }

func (m *message) mcpName() (name string, isMCP bool) {
	if m.MCP != nil {
		return "mcp." + m.MCP.Server + "." + m.MCP.Tool, true
	}
	rest, isMCP := strings.CutPrefix(m.Tool, "mcp__")
	return "mcp." + strings.Replace(rest, "__", ".", 1), isMCP
}

func (t *translation) mcp(name string) (call, error) {
	generic := t.named(toolMCP, name)
	own := call{tool: writv1.ToolName(name), params: t.input, refusal: generic.refusal, generic: &generic}
	bundle, err := policy.Load(t.files)
	if err != nil {
		return call{}, t.unloadable(err)
	}
	switch tool := bundle.Tool(own.tool); {
	case tool != nil && slices.Contains(tool.Actions, shellguard.Write):
		own.refusal = t.guard.CheckAsIs(tool, t.input, pathguard.Change)
	case tool != nil:
		own.refusal = t.guard.CheckAsIs(tool, t.input, pathguard.Read)
	case !t.Shared: // A shared writ may know tools that the project's copy of the policy does not.
		return generic, nil
	}
	return own, nil
}

func (t *translation) shell() call {
	directory := t.Directory
	if given := t.text("dir_path"); given != "" {
		directory = filepath.Clean(t.absolute(given))
	}
	command := shellguard.Command{Text: t.text("command"), Directory: directory, Home: t.Home, Disk: t.disk}
	// With one answer at least, the verifier never takes a path as it is written.
	t.disk.Look(shellguard.Question{Kind: shellguard.Locate, Path: directory})
	effects := t.catalog.Inspect(command)
	seen := jsonvalue.Object{}
	for question, answer := range t.disk.Answers {
		seen[question] = list(answer)
	}
	return call{
		tool: toolShell, refusal: t.protect(effects.Accesses),
		params: jsonvalue.Object{"command": command.Text, "directory": directory, "home": t.Home, "disk": seen},
	}
}

func list(texts []string) []any {
	items := make([]any, len(texts))
	for i, text := range texts {
		items[i] = text
	}
	return items
}

// webAddress ends where Gemini CLI ends one, at white space.
var webAddress = regexp.MustCompile(`(?i)[a-z][a-z0-9+.-]*://[^\s\pZ]+`)

func (t *translation) fetch() call {
	urls := []string{t.text("url")}
	if t.Client == Gemini {
		urls = append(urls, webAddress.FindAllString(t.text("prompt"), -1)...)
	}
	urls = slices.DeleteFunc(urls, func(url string) bool { return url == "" })
	c := call{tool: toolFetch, params: jsonvalue.Object{"urls": list(urls), "input": t.shown()}}
	if len(urls) == 0 {
		c.refusal = errors.New("the call names no URL")
	}
	return c
}

func (t *translation) folder() string { return cmp.Or(t.text("path"), t.text("dir_path"), ".") }
