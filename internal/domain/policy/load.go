package policy

import (
	"maps"
	"regexp"
	"slices"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// loader builds a bundle. It goes on after an error, with what it could read, so that all are reported at once.
type loader struct {
	*Bundle
	report yamldoc.Report
	shell  *shellguard.Catalog

	expressions []*expression
	toolSets    map[string]*toolSet
	// afterCompile holds the checks that need compiled expressions.
	afterCompile []func()
}

// A section maps names to definitions.
type section struct {
	key, sort string
	name      nameRule
}

type nameRule struct {
	pattern *regexp.Regexp
	says    string
}

var (
	// Agents and tools are named in bus subjects.
	agentName    = nameRule{regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`), "ASCII letters, digits, _ and -"}
	toolName     = nameRule{regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`), "ASCII letters, digits, _, - and inner dots"}
	variableName = nameRule{regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`), "ASCII letters, digits and _, and no digit first"}
	typeName     = nameRule{regexp.MustCompile(`^[\pL\pM\pN_.-]+$`), "letters, digits, _, . and -"}
	plainName    = nameRule{regexp.MustCompile(`^[^\pC\pZ*]+$`), "anything but spaces, control characters and *"}
	ruleName     = nameRule{regexp.MustCompile(`^[^\pC]+$`), "anything but control characters"}

	sections = []section{
		{"purposes", "purpose", plainName}, {"resources", "resource type", typeName}, {"actions", "action", plainName},
		{"agents", "agent", agentName}, {"tools", "tool", toolName}, {"variables", "variable", variableName},
		{"lists", "list", variableName}, {"tasks", "task", toolName},
	}
)

const maxNameBytes = 256

func (r nameRule) check(at yamldoc.Node, sort, name string) {
	if len(name) > maxNameBytes || !r.pattern.MatchString(name) {
		at.Errorf("%.80q cannot name this %s: use %s, up to %d bytes", name, sort, r.says, maxNameBytes)
	}
}

// Load checks and compiles a bundle, given each file's name and text. Its error is Problems. No files give the
// empty bundle, which denies everything.
func Load(files map[string]string) (*Bundle, error) {
	bundle, err := LoadStored(files)
	if err == nil {
		err = bundle.Misleading()
	}
	if err != nil {
		return nil, err
	}
	return bundle, nil
}

// LoadStored is Load for a version that a server once accepted, which must still open after an upgrade. It takes what is
// only [Bundle.Misleading], and gives that the meaning it always had.
func LoadStored(files map[string]string) (*Bundle, error) {
	l := &loader{toolSets: map[string]*toolSet{}, Bundle: &Bundle{
		purposes: map[writv1.Purpose]bool{}, budgets: map[writv1.BudgetName]bool{}, types: resource.Types{},
		actions: map[writv1.Action]*Action{}, agents: map[writv1.AgentName]*Agent{},
		tools: map[writv1.ToolName]*Tool{}, variables: map[string]*expression{},
	}}
	names := slices.Sorted(maps.Keys(files))
	roots := l.parse(names, files)
	if err := l.report.Err(); err != nil {
		// Every name in a file that cannot be read would be reported as undeclared.
		return nil, err
	}
	defined, rules, limits := l.merge(names, roots)
	l.loadPurposes(defined["purposes"])
	l.loadTypes(defined["resources"])
	l.loadActions(defined["actions"])
	l.loadAgents(defined["agents"])
	l.shell = loadShellCatalog(roots)
	l.loadTools(defined["tools"])
	l.loadLists(defined["lists"])
	l.loadVariables(defined["variables"])
	l.loadRules(rules)
	l.loadLimits(limits)
	l.loadTasks(defined["tasks"])
	l.compile()
	for _, check := range l.afterCompile {
		if !l.report.Full() {
			check()
		}
	}
	if len(l.report.Errors) > 0 {
		return nil, slices.Concat(l.report.Errors, l.report.Misleading).Sorted()
	}
	for _, e := range l.expressions {
		e.node = yamldoc.Node{} // Lets the syntax trees go.
	}
	l.warnings, l.misleading = l.report.Warnings.Sorted(), l.report.Misleading.Sorted()
	return l.Bundle, nil
}

func (l *loader) parse(names []string, files map[string]string) (roots []yamldoc.Node) {
	size := 0
	for _, name := range names {
		size += len(name) + len(files[name])
		if size > MaxBundleBytes {
			l.report.Errorf(yamldoc.Position{File: name, Line: 1, Column: 1}, "a bundle may hold %d MiB", MaxBundleBytes>>20)
			return nil
		}
	}
	for _, name := range names {
		roots = append(roots, l.report.Parse(name, files[name]))
	}
	return roots
}

// merge gathers each section from all files.
func (l *loader) merge(names []string, roots []yamldoc.Node) (defined map[string][]yamldoc.Entry, rules, limits []yamldoc.Node) {
	// Tests are told by their key and not by their file's name, so that no name can hide a rule. Package
	// policytest reads them.
	keys := []string{"rules", "limits", "include", "shell", "tests", "test_defaults", "$schema"}
	for _, s := range sections {
		keys = append(keys, s.key)
	}
	defined = map[string][]yamldoc.Entry{}
	first := map[[2]string]yamldoc.Position{}
	for _, root := range roots {
		fields := root.Fields(keys...)
		checkIncludes(fields.Get("include"), names)
		rules = append(rules, orAbsent(fields.Get("rules")).Items()...)
		limits = append(limits, orAbsent(fields.Get("limits")).Items()...)
		for _, s := range sections {
			for _, entry := range orAbsent(fields.Get(s.key)).Entries() {
				if at, twice := first[[2]string{s.key, entry.Name}]; twice {
					entry.Key.Errorf("the %s %.80q is defined twice; it is also at %s", s.sort, entry.Name, at)
					continue
				}
				first[[2]string{s.key, entry.Name}] = entry.Key.Position()
				s.name.check(entry.Key, s.sort, entry.Name)
				defined[s.key] = append(defined[s.key], entry)
			}
		}
	}
	return defined, rules, limits
}

// orAbsent lets a value be left blank where that can only mean "none".
func orAbsent(n yamldoc.Node) yamldoc.Node {
	if n.Null() {
		return yamldoc.Node{}
	}
	return n
}

// declared reads a name and reports it unless it is a key of known.
func declared[K ~string, V any](n yamldoc.Node, sort string, known map[K]V) (K, bool) {
	name := K(n.Text())
	_, ok := known[name]
	if !ok && !n.IsList() && !n.IsMapping() && !n.Null() {
		yamldoc.Unknown(n, sort, name, maps.Keys(known))
	}
	return name, ok
}

// allDeclared reads names that are keys of known, without repeats.
func allDeclared[K ~string, V any](items []yamldoc.Node, sort string, known map[K]V) []K {
	var names []K
	for _, item := range items {
		if name, ok := declared(item, sort, known); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
