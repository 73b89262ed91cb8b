package shellguard

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// steering matches the variables that change which code a shell or a common program runs, or where it connects.
var steering = regexp.MustCompile(`^(_|IFS|ENV|HOME|PWD|OLDPWD|SHELL|SHELLOPTS|GLOBIGNORE|EXECIGNORE|POSIXLY_CORRECT|PS[0-4]|PROMPT\w*|RANDOM|SRANDOM|` +
	`SECONDS|LINENO|OPTIND|HISTCMD|EPOCH\w+|E?UID|PPID|GROUPS|FUNCNAME|DIRSTACK|PIPESTATUS|REPLY|TMPDIR|ZDOTDIR|\w*NULLCMD|VISUAL|BROWSER|CC|CXX|` +
	`\w*(PATH|PAGER|EDITOR|ASKPASS|FLAGS|OPTS?|OPTIONS|WRAPPER|RUNNER|_HOME)|` +
	`(BASH|LD_|DYLD_|GIT_|SSH_|LESS|XDG_|PYTHON|PERL|RUBY|CARGO_|RUSTC|MAKE|PIP_|UV_|YARN_|CURL_|WGET|SSL|WRIT_|GO[A-Z]{3})\w*|` +
	`(?i:\w*proxy|npm_config_\w*)|(cd|f|man|module_)?path|argv|status|options|commands|functions|aliases)$`)

// assign sets a variable of the shell. It may be one that the shell has inherited, and so passes on.
func (in *inspection) assign(s state, name string, value word) state {
	if role, listed := in.catalog.environmentRole(name); listed {
		(&invocation{inspection: in, name: name, state: s}).apply(role, value)
	} else if steering.MatchString(name) {
		in.unknown("setting %s can change what programs do", name)
	}
	if len(s.variables) >= maxVariables {
		in.unknown("it sets more than %d variables", maxVariables)
		return s
	}
	if value.kind != literal {
		value.text = ""
	}
	return s.with(name, value)
}

// export sets a variable for the programs that follow.
func (in *inspection) export(s state, name string, value word) state {
	if _, listed := in.catalog.environmentRole(name); !listed {
		s.unlisted = name
		(&invocation{inspection: in, name: name, state: s}).apply(roleArgument, value)
	}
	return in.assign(s, name, value)
}

func (in *inspection) assigned(a *syntax.Assign, s state) word {
	if a.Index != nil || a.Array != nil || a.Append || a.Name == nil {
		in.opaque(a, s)
		return word{kind: computed}
	}
	if a.Naked {
		return in.variable(a.Name.Value, s)
	}
	return in.single(a.Value, s)
}

func (in *inspection) declare(c *syntax.DeclClause, s state) state {
	if c.Variant.Value != "export" || len(c.Args) == 0 {
		in.opaque(c, s)
		return s
	}
	before := s // All the values are expanded before any is set.
	for _, a := range c.Args {
		if strings.Contains(in.textOf(a), "{") && a.Value != nil && hasUnquoted(a.Value, "{") {
			in.opaque(a, s) // Braces expand here, unlike in a plain assignment.
		}
		if value := in.assigned(a, before); a.Name != nil {
			s = in.export(s, a.Name.Value, value)
		}
	}
	return s
}
