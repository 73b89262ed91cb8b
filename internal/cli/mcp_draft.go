package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/platform/atomicfile"
)

// describeTools says what a draft does with one source's tools, and claims no limit that it does not have.
func describeTools(source draft.Source, all []draft.Proposal) string {
	var text strings.Builder
	var limited bool
	var unlimited []string
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, tool := range all {
		if tool.Source != source.Name {
			continue
		}
		fate, details := "allowed", slices.DeleteFunc(slices.Clone(tool.Resources), func(r string) bool { return strings.Contains(r, "_id:{") })
		limited = limited || slices.ContainsFunc(details, func(r string) bool { return strings.Contains(r, "file:{") })
		if tool.Untrusted() {
			details = append(details, "(outside content)")
		}
		switch {
		case tool.LeftOut != "":
			fate, details = "left out", []string{tool.LeftOut}
		case tool.Confirm:
			fate = "asks you"
		case tool.Why != "":
			fate, details = "may ask", append(details, "("+tool.Why+")")
		}
		for _, argument := range tool.Unmapped {
			unlimited = append(unlimited, argument+" of "+tool.Name)
		}
		fmt.Fprintf(table, "  %.60s\t%s\t%s\n", visible.Line(tool.Name), fate, visible.Line(strings.Join(details, " ")))
	}
	_ = table.Flush() // A builder never fails.
	switch {
	case limited && len(source.Folders) > 0:
		fmt.Fprintf(&text, "\nThe paths shown as file:{...} are limited to %s.\n", visible.Line(strings.Join(source.Folders, " and ")))
	case limited:
		text.WriteString("\nIts command names no folder, so each path shown as file:{...} asks you.\n")
	}
	if unlimited != nil {
		fmt.Fprintf(&text, "\nNo folder limits these, which may name files, so a call with one asks you: %s.\n", visible.Line(strings.Join(unlimited, ", ")))
	}
	return trailingSpaces.ReplaceAllString(text.String(), "\n")
}

var trailingSpaces = regexp.MustCompile(` +\n`)

// saveDraft writes the files that differ. The record comes last, so that a run which is cut short can be repeated.
func saveDraft(dir string, before, after draft.Draft) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, name := range append(slices.Sorted(maps.Keys(after.Policy())), draft.RecordFile) {
		if after.Files[name] == before.Files[name] {
			continue
		}
		if err := atomicfile.Write(filepath.Join(dir, name), []byte(after.Files[name]), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func describeKept(kept []string) (text string) {
	for _, place := range kept {
		text += "Your edit stays: " + visible.Line(place) + ".\n"
	}
	return text
}

// atTerminal reports whether a person can be asked.
func (a *app) atTerminal() bool {
	file, ok := a.stdin.(*os.File)
	return ok && !a.json && term.IsTerminal(int(file.Fd()))
}

// agrees puts a question to the person at the terminal. Without one the answer is no.
func (a *app) agrees(ctx context.Context, question string) bool {
	if !a.atTerminal() {
		return false
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		var word string
		_, _ = fmt.Fscanln(a.stdin, &word) // No word is a no.
		answer <- word
	}()
	select {
	case word := <-answer:
		return isYes(word)
	case <-ctx.Done():
		return false
	}
}

func isYes(word string) bool { return strings.EqualFold(word, "y") || strings.EqualFold(word, "yes") }

// tell prints a step of a command that reports as JSON only at its end.
func (a *app) tell(format string, args ...any) {
	if !a.json {
		_, _ = io.WriteString(a.stdout, visible.Lines(fmt.Sprintf(format, args...))) // The last report notices a closed output.
	}
}
