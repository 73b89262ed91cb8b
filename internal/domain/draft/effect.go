package draft

import (
	"slices"
)

var (
	// plainReadVerbs are never nouns, so what follows one is the thing that is read.
	plainReadVerbs = listOf("get read retrieve fetch find describe inspect lookup show browse")
	readVerbs      = listOf(`get read retrieve fetch find describe inspect lookup show browse list search view count stat echo diff
		explain compare calculate estimate return display look`)
	// weakReadVerbs also name tools that change things, so the description or the server's hint must agree.
	weakReadVerbs = listOf("query check extract analyze analyse preview validate scrape resolve summarize")

	// plainChangeVerbs mean a change wherever they stand in a name.
	plainChangeVerbs = listOf(`write create delete remove rename insert upsert append add send drop reset replace install uninstall kill
		terminate prune purge destroy erase wipe truncate revoke rotate regenerate modify execute exec eval evaluate enable disable
		approve reject cancel submit publish unpublish subscribe unsubscribe toggle activate deactivate restart reboot clear flush
		consume dequeue pop acknowledge ack dismiss assign unassign restore revert save apply pay buy sell provision increment decrement`)
	// changeVerbs are nouns too, as in get_commit.
	changeVerbs = listOf(`edit update set put post patch move copy run upload push pull merge commit trigger mark archive unarchive close
		open start stop pause resume reply forward share invite grant transfer refund charge order book schedule deploy release sync
		import export download generate build make new fork clone checkout rebase stash tag label flag pin unpin lock unlock block ban
		mute follow like vote comment react register login logout connect disconnect configure change manage handle process perform
		call invoke click press type fill drag select navigate attach detach link unlink store record log track capture claim
		reserve complete finish accept decline confirm sign issue renew refresh reload rebuild reindex scale migrate trash empty
		clean cleanup compact fix format convert duplicate notify dial spawn launch join leave use switch test retry rerun`)

	conjunctions = listOf("and or then")
	secretWords  = listOf("secret password passwd passphrase credential cookie env apikey token jwt otp totp mnemonic kubeconfig dsn")
	keyKinds     = listOf("api private access ssh signing encryption license stream service account master session recovery client anon")

	// programWords name an argument that says what to do, which could be anything.
	programWords = listOf("sql command cmd script statement javascript js mutation graphql")
	choiceWords  = listOf("action operation op method mode verb")
	queryEngines = listOf("sql graphql cypher gremlin sparql postgres postgresql mysql sqlite")
)

func changes(word string) bool { return plainChangeVerbs[word] || changeVerbs[word] }

// hints are a tool's annotations, where the server has set them with care.
type hints struct{ readOnly, changes, openWorld, closedWorld bool }

func hintsOf(t Tool) hints {
	given := t.Annotations
	return hints{
		readOnly:  given["readOnlyHint"] == true,
		changes:   given["readOnlyHint"] == false || given["destructiveHint"] == true && given["readOnlyHint"] != true,
		openWorld: given["openWorldHint"] == true, closedWorld: given["openWorldHint"] == false,
	}
}

// ReadOnly reports whether a tool's name, description and annotations together say that it only reads.
func (t Tool) ReadOnly() bool { return whyNotARead(Words(t.Name), t.Description, hintsOf(t)) == "" }

// whyNotARead is empty for a tool that only reads. No one sign is enough, and any sign against it is.
func whyNotARead(name []string, description string, given hints) string {
	said := firstSentence(description)
	switch {
	case given.changes:
		return "its server says that it changes things"
	case nameChanges(name, said, given):
		return "its name says that it changes things"
	case sentenceChanges(said, given):
		return "its description says that it changes things"
	case revealsSecret(name):
		return "it may reveal a secret"
	case slices.Contains(name, "sql"), last(name) == "query" && !leadsWithRead(said):
		return "it runs a query, which could do anything"
	case !saysRead(name, said, given):
		return "nothing says that it only reads"
	}
	return ""
}

func isReadVerb(word string) bool { return readVerbs[word] || weakReadVerbs[word] }

func nameChanges(name, said []string, given hints) bool {
	// In get_send_as, described as "Gets the alias", even a plain verb is part of a noun.
	namesAThing := len(name) > 0 && (name[0] == "get" || name[0] == "list" && !changes(last(name))) && leadsWithRead(said)
	if plainChangeVerbs.exactlyAmong(name) && !namesAThing || joinsAChange(name, changes) {
		return true
	}
	verb := slices.IndexFunc(name, func(word string) bool { return isReadVerb(word) || changes(word) })
	switch {
	case verb < 0 || plainReadVerbs[name[verb]]:
		return false
	case changes(name[verb]):
		// In issue_list the first word is a noun, and in archive_list a verb. open_nodes has neither kind of verb.
		return !given.readOnly && (!readVerbs.exactlyAmong(name[verb:]) || !leadsWithRead(said))
	}
	// So too list_archive and view_update may have their verb last.
	return changes(last(name)) && !given.readOnly && !leadsWithRead(said)
}

// joinsAChange finds "get or create", and "reads a message and marks it".
func joinsAChange(words []string, isChange func(string) bool) bool {
	for i := 1; i < len(words); i++ {
		if conjunctions[words[i-1]] && isChange(words[i]) {
			return true
		}
	}
	return false
}

func sentenceChanges(said []string, given hints) bool {
	// A list of nouns, as in "issues and pull requests", is no second verb.
	if joinsAChange(said, func(word string) bool { return plainChangeVerbs.has(word) || word == "mark" || word == "marks" }) {
		return true
	}
	verb := leadingVerb(said)
	return plainChangeVerbs.has(verb) || changeVerbs.has(verb) && !readVerbs.has(verb) && !given.readOnly
}

// leadingVerb looks past openings such as "Use this tool to" and "Acme | ".
func leadingVerb(said []string) string {
	for _, word := range said[:min(len(said), 6)] {
		if word != "use" && (readVerbs.has(word) || weakReadVerbs.has(word) || plainChangeVerbs.has(word) || changeVerbs.has(word)) {
			return word
		}
	}
	return ""
}

func leadsWithRead(said []string) bool { return readVerbs.has(leadingVerb(said)) }

// lookingWords, in the name or the description of a tool that its server calls read-only, bear that out.
var lookingWords = listOf(`snapshot screenshot tree status log history info details summary stats overview health version open
	wait download`)

func saysRead(name, said []string, given hints) bool {
	verb := slices.IndexFunc(name, func(word string) bool { return readVerbs[word] })
	weak := weakReadVerbs.exactlyAmong(name)
	switch {
	case given.readOnly:
		return verb >= 0 || weak || lookingWords.among(name) || leadsWithRead(said) || weakReadVerbs.has(leadingVerb(said))
	case verb == 0, leadsWithRead(said):
		return true
	case verb > 0:
		// The words before it may be a product's name, or a verb that is not known here.
		return len(said) == 0 && verb < len(name)-1 || readVerbs.among(said) || plainReadVerbs[name[verb]]
	}
	return weak && weakReadVerbs.has(leadingVerb(said))
}

func revealsSecret(name []string) bool {
	for i, word := range name {
		before := last(name[:i])
		switch {
		case secretWords.has(word), word == "environment" && (i == len(name)-1 || name[i+1] == "variables" || name[i+1] == "vars"):
			return true
		case (word == "key" || word == "keys") && keyKinds[before], before == "connection" && (word == "string" || word == "uri"):
			return true
		}
	}
	return false
}

// whyArgumentChanges is empty unless giving the argument can make a tool that reads do more.
func whyArgumentChanges(a argument, t Tool) string {
	name := Words(a.name)
	switch {
	case len(name) == 0:
		return ""
	case a.boolean && (plainChangeVerbs[name[0]] || name[0] == "mark"):
		return "can make it change things"
	case a.boolean && revealsSecret(name):
		return "can make it reveal a secret"
	case a.depth > 0 || !a.text:
		return ""
	case choiceWords[last(name)] && slices.ContainsFunc(a.choices, namesAChange), a.name == "method" && a.choices == nil:
		return "chooses what it does"
	case a.choices != nil:
		return ""
	case programWords[last(name)], last(name) == "query" && (queryEngines.in(a.about) || queryEngines.among(firstSentence(t.Description))):
		return "is a program, which could do anything"
	case a.name == "proxy":
		return "sends the request through another host"
	}
	return ""
}

func namesAChange(choice string) bool {
	words := Words(choice)
	return len(words) > 0 && changes(words[0]) || plainChangeVerbs.exactlyAmong(words)
}
