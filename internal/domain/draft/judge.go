package draft

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// judge holds what a source's tools say together.
type judge struct {
	Source
	// fileType names its paths. Sources with different folders cannot share one.
	fileType string
	// carelessHints is set if every tool has the annotations that a library fills in.
	carelessHints bool
	// aboutOutside and aboutOtherPlaces are set if many of its tools are.
	aboutOutside, aboutOtherPlaces bool
	// browser is set if it drives one, so that any of its tools may show a page.
	browser bool
}

var (
	// outsideWords name what people other than the user can write.
	outsideWords = listOf(`web website webpage internet url browser page tab email mail inbox thread channel chat conversation comment
		issue ticket review pull post feed tweet news attachment event invitation scrape crawl`)
	browserWords = listOf("navigate puppeteer playwright")
	// fetchingWords name a tool that shows what is at its URL, whatever else it does.
	fetchingWords = listOf("scrape crawl fetch download http curl request open browser")
	showingWords  = listOf("snapshot screenshot download research")
	mailboxWords  = listOf("to cc bcc recipient")
)

func newJudge(source Source, fileType string) *judge {
	j := &judge{Source: source, fileType: fileType}
	count := func(holds func(Tool) bool) (n int) {
		for _, t := range source.Tools {
			if holds(t) {
				n++
			}
		}
		return n
	}
	defaults := count(func(t Tool) bool {
		return t.Annotations["readOnlyHint"] == false && t.Annotations["destructiveHint"] == true && t.Annotations["openWorldHint"] == true
	})
	j.carelessHints = defaults > 2 && defaults == len(source.Tools)
	j.aboutOutside = 3*count(func(t Tool) bool { return outsideWords.in(t.Name) }) > len(source.Tools)
	j.aboutOtherPlaces = 3*count(func(t Tool) bool { return otherPlaces.in(t.Name) }) > len(source.Tools)
	j.browser = count(func(t Tool) bool { return browserWords.in(t.Name) }) > 0
	return j
}

// template is a proposed resource of a tool.
type template struct {
	typeName, argument string
	kind               resource.Kind
}

func (t template) String() string { return t.typeName + ":{" + t.argument + "}" }

// exception is a condition under which a tool that reads needs a person after all.
type exception struct{ When, Why string }

// verdict is what the draft makes of one tool.
type verdict struct {
	// asks says why every call needs a person, and is empty for a read.
	asks       string
	exceptions []exception
	templates  []template
	// fetches is set for a read of a URL that the model chooses.
	fetches bool
	marks   []writv1.Mark
	// unmapped lists the arguments that may name a file and that no template covers.
	unmapped []string
}

func (j *judge) judge(t Tool) (v verdict) {
	given := hintsOf(t)
	if j.carelessHints {
		given = hints{}
	}
	v.asks = whyNotARead(Words(t.Name), t.Description, given)
	arguments := argumentsOf(t.Schema)
	for _, a := range arguments {
		if why := whyArgumentChanges(a, t); why != "" {
			v.askIfGiven(a, why)
		}
		j.mapArgument(&v, a, t, arguments)
	}
	isPath := func(t template) bool { return t.kind == resource.Path }
	alwaysHasPath := slices.ContainsFunc(v.templates, func(t template) bool { return isPath(t) && !strings.HasSuffix(t.argument, "?") })
	if slices.ContainsFunc(arguments, func(a argument) bool { return j.placeOf(a, t, arguments) == onDisk && !isOutput(a) }) && !alwaysHasPath {
		v.except(fmt.Sprintf("!resources.exists(r, r.startsWith(%q))", j.fileType+":"), "it has no path, and so chooses a folder itself")
	}
	if v.fetches && slices.ContainsFunc(arguments, func(a argument) bool { return a.depth == 0 && (a.name == "body" || a.name == "data") }) {
		v.asks = cmp.Or(v.asks, "it can send a body to a URL")
	}
	if v.has(resource.Host) {
		// Each resource becomes a mark, and a thread has room for only so many.
		v.templates = slices.DeleteFunc(v.templates, func(t template) bool { return t.kind == resource.Text })
	}
	j.mark(&v, t, given)
	if v.asks != "" {
		v.exceptions, v.fetches = nil, false
	}
	return v
}

func (v *verdict) has(kind resource.Kind) bool {
	return slices.ContainsFunc(v.templates, func(t template) bool { return t.kind == kind })
}

func (v *verdict) except(when, why string) {
	if !slices.ContainsFunc(v.exceptions, func(e exception) bool { return e.When == when }) {
		v.exceptions = append(v.exceptions, exception{when, why})
	}
}

// askIfGiven asks about every call if none can do without the argument.
func (v *verdict) askIfGiven(a argument, why string) {
	if !plainKey.MatchString(a.top) {
		v.asks = cmp.Or(v.asks, "an argument "+why)
	} else if why = a.top + " " + why; !a.optional || a.defaulted {
		v.asks = cmp.Or(v.asks, why)
	} else {
		v.except(fmt.Sprintf(`!(params[?%s].orValue(null) in [null, false, ""])`, strconv.Quote(a.top)), why)
	}
}

// maxIDDepth keeps the ids inside a document's content out of the templates.
const maxIDDepth = 1

func (j *judge) mapArgument(v *verdict, a argument, t Tool, all []argument) {
	add := func(typeName string, kind resource.Kind, optional bool) {
		found := template{typeName, a.path, kind}
		if optional {
			found.argument += "?"
		}
		if !slices.Contains(v.templates, found) {
			v.templates = append(v.templates, found)
		}
	}
	name := Words(a.name)
	end, free := last(name), a.text && a.choices == nil
	if free && (a.format == "uri" || a.format == "url" || end == "url" || end == "urls") {
		v.fetches = v.fetches || !a.optional || len(name) == 1
		if a.mappable {
			add(siteType, resource.Host, true)
		} else {
			v.askIfGiven(a, "holds a URL that no template reaches")
		}
		return
	}
	switch where := j.placeOf(a, t, all); {
	case where == onDisk && a.mappable:
		// An empty path must not pass as no path: many tools take it for their working folder.
		add(j.fileType, resource.Path, a.optional)
		if isOutput(a) {
			v.askIfGiven(a, "names a file to write")
		}
	case where != nowhere:
		if !slices.Contains(v.unmapped, a.top) {
			v.unmapped = append(v.unmapped, a.top)
		}
		v.askIfGiven(a, "may name a file on this machine")
	case !a.mappable || a.choices != nil:
	case t.Keys[a.path] != "" && (a.text || a.integer):
		typeName := t.Keys[a.path]
		if slices.Contains([]string{fileType, siteType, mailboxType, unclearType}, typeName) {
			typeName += "_name"
		}
		add(typeName, resource.Text, a.optional)
	case free && (a.format == "email" || v.asks != "" && (end == "email" || end == "emails" || mailboxWords.has(end) && name[0] != "in" && j.aboutMail(t))):
		add(mailboxType, resource.Email, true)
	case (a.text || a.integer) && a.depth <= maxIDDepth && len(name) > 1 && (end == "id" || end == "ids"):
		add(strings.Join(name[:len(name)-1], "_")+"_id", resource.Text, true)
	}
}

func (j *judge) aboutMail(t Tool) bool {
	return strings.Contains(strings.ToLower(j.Name+" "+t.Name+" "+strings.Join(firstSentence(t.Description), " ")), "mail")
}

// The marks of a draft.
const (
	// markUntrusted says that the thread has read what an outsider may have written.
	markUntrusted writv1.Mark = "untrusted"
	// markPrivate says that it has read what an outsider may not know.
	markPrivate writv1.Mark = "private"
)

func (j *judge) visitedMark() string { return j.Name + ".visited:" }

func (j *judge) mark(v *verdict, t Tool, given hints) {
	name := Words(t.Name)
	// A tool that asks for what it may reveal, or for want of evidence, still reads.
	writes := given.changes || slices.ContainsFunc(name, changes) || sentenceChanges(firstSentence(t.Description), given)
	reads := v.asks == "" || given.readOnly || slices.ContainsFunc(name, isReadVerb) || showingWords.among(name) || !writes
	var outside bool
	switch {
	case j.browser || slices.Contains(name, "browser"):
		outside = true
	case !reads:
		outside = v.fetches && (fetchingWords.among(name) || given.openWorld)
	case v.fetches || given.openWorld || outsideWords.among(name):
		outside = true
	case given.closedWorld:
		outside = j.aboutOutside
	default: // As in MCP, a tool reaches the open world unless something says that it does not.
		outside = !v.has(resource.Path) || j.aboutOutside
	}
	if outside {
		v.marks = append(v.marks, markUntrusted)
	}
	if reads && !v.fetches && !slices.Contains(name, "web") {
		v.marks = append(v.marks, markPrivate)
	}
	if v.asks == "" && v.has(resource.Host) {
		v.marks = append(v.marks, writv1.Mark(j.visitedMark()+"{resource}"))
	}
}
