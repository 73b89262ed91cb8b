package shellguard

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (in *inspection) redirect(r *syntax.Redirect, s state) {
	if r.N != nil && !isNumber(r.N.Value) {
		in.opaque(r, s) // {name}> sets a variable.
		return
	}
	// A file that is open for reading under another number could be opened again for writing, as /dev/stdout.
	if r.N != nil && r.N.Value != "0" && (r.Op == syntax.RdrIn || r.Op == syntax.DplIn) {
		in.opaque(r, s)
	}
	role := roleWrite
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		in.document(r, s)
		return
	case syntax.WordHdoc:
		in.single(r.Word, s)
		return
	case syntax.DplIn, syntax.DplOut:
		if target := r.Word.Lit(); target == "-" || target == "1" || target == "2" {
			return
		}
	case syntax.RdrIn:
		role = roleRead
	}
	duplicates := r.Op == syntax.DplIn || r.Op == syntax.DplOut
	use := &invocation{inspection: in, name: "a redirection", state: s}
	for _, target := range in.words([]*syntax.Word{r.Word}, s) {
		if target.kind == literal && target.text == "-" {
			target.text = "./-"
		}
		// zsh reads >! as an operator, and after >& any number is a descriptor.
		odd := strings.HasPrefix(target.text, "!") || duplicates && isNumber(target.text)
		use.require(!odd, target.text)
		use.apply(role, target)
	}
}

// document judges the substitutions in a here-document. The rest of it is text.
func (in *inspection) document(r *syntax.Redirect, s state) {
	delimiter := in.textOf(r.Word)
	if strings.ContainsAny(delimiter, "$`\n") {
		in.unknown("shells disagree on where the here-document %.40q ends", delimiter)
	}
	if r.Hdoc == nil {
		return
	}
	if !strings.ContainsAny(delimiter, `'"\`) && strings.Contains(in.textOf(r.Hdoc), "\\\n") {
		in.unknown("a line of a here-document ends in a backslash, which can hide where it ends")
	}
	in.parts(&field{}, r.Hdoc.Parts, s, true)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
