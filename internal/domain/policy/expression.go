package policy

import (
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"

	"github.com/writ/writ/internal/domain/yamldoc"
)

const (
	// maxExpression bounds an expression's text, in characters.
	maxExpression = 100_000

	variablePrefix = "variables."
)

// expression is CEL text at one place in the bundle.
type expression struct {
	text string
	at   yamldoc.Position
	// node is held only while loading.
	node yamldoc.Node
	*program
}

// program is a compiled text, shared by all the places that have it.
type program struct {
	// run is nil if there are faults.
	run cel.Program
	// loose is run with all spellings of a resource taken as equal. It is nil if the expression does not read resources.
	loose  cel.Program
	result *cel.Type
	faults []fault
	reads  []read
	// whole is set if the expression is nothing but one read.
	whole *read
	// compared is set if the expression is nothing but a test that this is one of texts.
	compared *read
	texts    []string
	// keyTests holds what a loop may compare the keys of an object with.
	keyTests []keyTest
}

// fault is an error at a line and column of an expression.
type fault struct {
	line, column int
	message      string
}

// expression reads CEL text, which compile later gives its program.
func (l *loader) expression(n yamldoc.Node) *expression {
	e := &expression{text: strings.TrimRight(n.Text(), " \t\n"), at: n.Position(), node: n, program: &program{}}
	if !n.IsList() && !n.IsMapping() && !n.Null() {
		l.expressions = append(l.expressions, e)
	}
	return e
}

// conditions reads one expression or a list of them.
func (l *loader) conditions(n yamldoc.Node) (all []*expression) {
	if !n.Present() {
		return nil
	}
	if !n.IsList() {
		return []*expression{l.expression(n)}
	}
	for _, item := range n.SomeItems() {
		all = append(all, l.expression(item))
	}
	return all
}

func (l *loader) loadVariables(entries []yamldoc.Entry) {
	for _, entry := range entries {
		l.variables[variablePrefix+entry.Name] = l.expression(entry.Value)
	}
	l.afterCompile = append(l.afterCompile, l.refuseCycles)
}

func (l *loader) environment() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Sets(),
		cel.ParserExpressionSizeLimit(maxExpression),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
	}
	options = append(options, parserFunctions()...)
	for name, t := range factTypes() {
		options = append(options, cel.Variable(name, t))
	}
	for name := range l.variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	for name := range l.lists {
		options = append(options, cel.Variable(name, cel.ListType(cel.DynType)))
	}
	return cel.NewEnv(options...)
}

// compile gives every expression its program. This is most of a large bundle's load, so it uses every core.
func (l *loader) compile() {
	if len(l.expressions) == 0 {
		return
	}
	env, err := l.environment()
	if err != nil {
		l.expressions[0].node.Errorf("conditions cannot be compiled: %v", err)
		return
	}
	c := &compiler{env: env, variables: l.variables, lists: l.lists, resourceVariables: resourceVariables(l.variables), facts: factTypes()}
	programs := map[string]*program{}
	for _, e := range l.expressions {
		if programs[e.text] == nil {
			programs[e.text] = e.program
		}
		e.program = programs[e.text]
	}
	texts := slices.Collect(maps.Keys(programs))
	var workers sync.WaitGroup
	for share := range slices.Chunk(texts, 1+len(texts)/runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for _, text := range share {
				c.compile(text, programs[text])
			}
		})
	}
	workers.Wait()
	for _, e := range l.expressions {
		for _, f := range e.faults {
			l.report.Errorf(e.node.Within(f.line, f.column), "%s", f.message)
		}
	}
}

type compiler struct {
	env       *cel.Env
	variables map[string]*expression
	facts     map[string]*cel.Type
	lists     map[string]*namedList
	zones     zones

	resourceVariables map[string]bool
}

func (c *compiler) compile(text string, p *program) {
	tree, issues := c.env.Parse(text)
	if issues.Err() == nil {
		c.inspect(tree, text, p)
		if len(p.faults) > 0 {
			return
		}
		tree, issues = c.check(text, tree)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0] // The rest follow from it.
		message := strings.TrimSuffix(first.Message, " (in container '')")
		p.faults = []fault{{max(1, first.Location.Line()), max(0, first.Location.Column()) + 1, message}}
		return
	}
	costs := prices{patterns: map[string]*pattern{}}
	options := []cel.ProgramOption{
		cel.EvalOptions(cel.OptOptimize), cel.CostLimit(CostLimit), cel.CostTracking(costs),
		cel.CustomDecoratorV2(exactArithmetic), cel.CustomDecoratorV2(c.zones.decorate), cel.CustomDecoratorV2(costs.boundMatches),
	}
	run, err := c.env.Program(tree, options...)
	if err == nil && slices.ContainsFunc(p.reads, func(r read) bool { return r.root == "resources" || c.resourceVariables[r.root] }) {
		loose := cel.CustomDecoratorV2(loosen(c.fromResources(tree.NativeRep())))
		p.loose, err = c.env.Program(tree, slices.Insert(options, 0, loose)...)
	}
	if err != nil {
		p.faults = []fault{{1, 1, err.Error()}}
		return
	}
	p.run, p.result = run, tree.OutputType()
}

// refuseCycles reports variables that are defined by themselves.
func (l *loader) refuseCycles() {
	finished := map[*expression]bool{}
	var visit func(name string)
	visit = func(name string) {
		e := l.variables[name]
		if done, entered := finished[e]; entered || e == nil {
			if entered && !done {
				e.node.Errorf("%s depends on itself", name)
			}
			return
		}
		finished[e] = false
		for _, r := range e.reads {
			visit(r.root)
		}
		finished[e] = true
	}
	for _, name := range slices.Sorted(maps.Keys(l.variables)) {
		visit(name)
	}
}
