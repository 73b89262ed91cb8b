package shellguard

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// list follows statements that run one after another.
func (in *inspection) list(statements []*syntax.Stmt, states []state) outcome {
	result := either(states...)
	for _, statement := range statements {
		if next := result.states(); len(next) > 0 {
			states = next // Otherwise the shell has exited. What follows is judged all the same.
		}
		result = in.each(statement, states)
	}
	return result
}

// branch follows statements that run in some states. If there are none, they are judged in the fallback and lead nowhere.
func (in *inspection) branch(statements []*syntax.Stmt, states, fallback []state) outcome {
	if len(states) == 0 {
		in.list(statements, fallback)
		return outcome{}
	}
	return in.list(statements, states)
}

func (in *inspection) each(statement *syntax.Stmt, states []state) (result outcome) {
	for _, s := range states {
		result = result.join(in.statement(statement, s, &pipe{}))
	}
	return result
}

// pipe is what is known of a command's standard input and output: the names that find prints.
type pipe struct{ input, output *found }

func (in *inspection) statement(statement *syntax.Stmt, s state, p *pipe) outcome {
	in.depth++
	defer func() { in.depth-- }()
	if !in.step() {
		return either(s)
	}
	for _, redirect := range statement.Redirs {
		if redirect.N == nil || redirect.N.Value != "2" || in.textOf(redirect.Word) != "/dev/null" {
			p = &pipe{}
		}
		in.redirect(redirect, s)
	}
	result := in.compound(statement.Cmd, s, p)
	if len(statement.Redirs) > 0 {
		result.failed = union(result.failed, []state{s}) // A redirection that fails skips the command.
	}
	switch {
	case statement.Background:
		return either(s)
	case statement.Negated:
		return outcome{result.failed, result.succeeded}
	}
	return result
}

func (in *inspection) compound(command syntax.Command, s state, p *pipe) outcome {
	here := []state{s}
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		return in.call(c, s, p)
	case *syntax.BinaryCmd:
		return in.binary(c, s)
	case *syntax.Block:
		return in.list(c.Stmts, here)
	case *syntax.Subshell:
		in.list(c.Stmts, here)
	case *syntax.IfClause:
		return in.conditional(c, here)
	case *syntax.ForClause:
		return in.forLoop(c, s)
	case *syntax.WhileClause:
		return in.whileLoop(c, s)
	case *syntax.CaseClause:
		return in.cases(c, s)
	case *syntax.DeclClause:
		return either(in.declare(c, s))
	case *syntax.TestClause:
		in.condition(c.X, s)
	case *syntax.ArithmCmd:
		in.arithmetic(c.X, s)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return in.statement(c.Stmt, s, &pipe{}).join(either(s)) // In sh, time is a program.
		}
	default:
		in.opaque(command, s)
	}
	return either(s)
}

// opaque reports syntax that the guard does not follow. The commands in it still count, so that a denial stays one.
func (in *inspection) opaque(node syntax.Node, s state) {
	in.unknown("writ does not follow %.60q", in.textOf(node))
	in.steps += len(in.textOf(node)) / bytesPerStep
	if !in.step() {
		return
	}
	syntax.Walk(node, func(inner syntax.Node) bool {
		statement, ok := inner.(*syntax.Stmt)
		if ok {
			in.statement(statement, s, &pipe{})
		}
		return !ok
	})
}

func (in *inspection) binary(c *syntax.BinaryCmd, s state) outcome {
	// A chain nests to the left. It is followed as a list, so that its length does not count as depth.
	isPipe := func(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }
	chain := []*syntax.BinaryCmd{c}
	for {
		left := chain[len(chain)-1].X
		inner, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || left.Negated || len(left.Redirs) > 0 || isPipe(inner.Op) != isPipe(c.Op) {
			break
		}
		chain = append(chain, inner)
	}
	slices.Reverse(chain)
	p := &pipe{}
	result := in.statement(chain[0].X, s, p)
	for _, link := range chain {
		right := []*syntax.Stmt{link.Y}
		switch link.Op {
		case syntax.AndStmt:
			result = in.branch(right, result.succeeded, []state{s}).join(outcome{failed: result.failed})
		case syntax.OrStmt:
			result = in.branch(right, result.failed, []state{s}).join(outcome{succeeded: result.succeeded})
		default:
			if link.Op == syntax.PipeAll {
				p.output = nil
			}
			p = &pipe{input: p.output}
			// zsh runs the last command of a pipeline in the shell itself, and bash does not.
			result = either(union(in.statement(link.Y, s, p).states(), []state{s})...)
		}
	}
	return result
}

func (in *inspection) conditional(c *syntax.IfClause, states []state) (result outcome) {
	remaining := states
	for ; c != nil; c = c.Else {
		if len(c.Cond) == 0 {
			return result.join(in.branch(c.Then, remaining, states))
		}
		tested := in.branch(c.Cond, remaining, states)
		result = result.join(in.branch(c.Then, tested.succeeded, states))
		remaining = tested.failed
	}
	return result.join(outcome{succeeded: remaining})
}

func (in *inspection) cases(c *syntax.CaseClause, s state) outcome {
	in.single(c.Word, s)
	states := []state{s}
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			in.single(pattern, s)
		}
		states = union(states, in.list(item.Stmts, states).states()) // One item may fall through to the next.
	}
	return either(states...)
}
