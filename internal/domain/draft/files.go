package draft

import (
	"regexp"
	"slices"
	"strings"
)

// place is where the thing that an argument names is kept.
type place int

const (
	// nowhere is for an argument that is no path, or the path of something else, such as a mailbox.
	nowhere place = iota
	// unsure is for what may be a file on this machine. The value is passed on unchanged, and a person is asked.
	unsure
	onDisk
)

var (
	// fileWords end the name of an argument that is a file if nothing says otherwise.
	fileWords = listOf("file filepath dir directory cwd workdir")
	// pathWords end the name of one that is a path of some sort, and endWords of one that is a path in a tool about files.
	pathWords = listOf("path folder filename pathname")
	endWords  = listOf("source destination src dst dest target from to root location input output")
	diskWords = listOf("file filename filepath filesystem dir directory disk local")
	// otherPlaces have paths of their own.
	otherPlaces = listOf(`mailbox imap email mail repository repo gist bucket s3 blob drive dropbox onedrive sharepoint remote
		url endpoint api http route json jsonpath xpath field property attribute cookie wiki container pod`)
	hostedArguments = listOf("owner bucket project_id projectId drive_id driveId")
	// saysDisk finds prose that leaves no doubt, whatever else the tool is about.
	saysDisk    = regexp.MustCompile(`(?i)\b(local (file|path|dir|folder|disk|machine)|on (the |your )?disk|file ?system|absolute (file )?paths?)`)
	saysPath    = regexp.MustCompile(`(?i)^\W*(the |an? |optional |list of |array of )*((absolute|relative|full|local|or) )*(file ?paths?|paths? (to|of))\b`)
	pathFormats = listOf("path file-path directory-path")
	outputWords = listOf("save saved write written output out export download destination dest")
)

// placeOf judges an argument by the nearest evidence: its own name and prose, then its tool's, then its source's.
func (j *judge) placeOf(a argument, t Tool, all []argument) place {
	name := Words(a.name)
	end, toolName := last(name), Words(t.Name)
	switch {
	case j.Remote || a.choices != nil:
		return nowhere
	case a.opaque:
		return unsure
	case a.open:
		if fileWords.has(end) || pathWords.has(end) || j.Folders != nil && diskWords.among(toolName) {
			return unsure
		}
		return nowhere
	case !a.text:
		return nowhere
	case pathFormats[a.format]:
		return onDisk
	}
	named := fileWords.has(end) || pathWords.has(end) || end == "name" && len(name) > 1 && name[len(name)-2] == "file"
	described := saysPath.MatchString(a.about)
	if !named && !described && (!endWords.has(end) || !diskWords.among(toolName)) {
		return nowhere
	}
	hosted := slices.ContainsFunc(all, func(other argument) bool { return other.depth == 0 && hostedArguments[other.name] })
	elsewhere := hosted || otherPlaces.among(toolName) || otherPlaces.in(a.about) || otherPlaces.among(name) && !strings.HasPrefix(name[0], "repo")
	switch {
	case saysDisk.MatchString(a.about) && !hosted, slices.Contains(name, "local"):
		return j.diskIfRooted(a, name)
	case elsewhere && (outputWords.in(a.about) || outputWords.among(name) || !hosted && fileWords.among(name) || !hosted && j.Folders != nil && diskWords.in(a.about)):
		return unsure
	case elsewhere:
		return nowhere
	case fileWords.among(name) || diskWords.in(a.about) || diskWords.among(toolName):
		return j.diskIfRooted(a, name)
	case j.Folders != nil && !j.aboutOtherPlaces && !otherPlaces.among(firstSentence(t.Description)):
		return onDisk
	}
	return unsure
}

// diskIfRooted doubts a bare name where there is no folder to find it in: the tool then chooses one.
func (j *judge) diskIfRooted(a argument, name []string) place {
	bare := last(name) == "filename" || last(name) == "name" || last(name) == "file" && !strings.Contains(strings.ToLower(a.about), "path")
	if bare && len(j.Folders) != 1 {
		return unsure
	}
	return onDisk
}

// isOutput reports whether a path is one to write to.
func isOutput(a argument) bool {
	return outputWords.in(a.name) || outputWords.among(firstSentence(a.about))
}
