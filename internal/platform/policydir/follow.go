package policydir

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/proto/writv1"
)

// interval is how often the folder is looked at, and so how long it must stay the same to be taken. Polling sees
// what notifications miss: a link swapped above the folder, an included folder, a mounted volume.
const interval = 200 * time.Millisecond

// Follow calls activate whenever the folder has settled on other files than the active ones, until ctx ends.
// If the folder cannot be read, a file looks half-written or activate fails, it logs why, once, and the active
// bundle stays. A failure that is unavailable or overloaded is tried again.
func Follow(ctx context.Context, dir string, active map[string]string, log zerolog.Logger, activate func(files map[string]string) error) {
	f := &follower{dir: dir, active: active, log: log, activate: activate}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := f.look(); ctx.Err() == nil {
				f.report(err)
			}
		}
	}
}

type follower struct {
	dir      string
	active   map[string]string
	log      zerolog.Logger
	activate func(map[string]string) error

	// last is the latest reading, and handled whether nothing more can come of it.
	last    *reader
	handled bool
	// complaint is what was last logged, if the folder has been out of force since.
	complaint string
}

func (f *follower) report(err error) {
	if err != nil && err.Error() != f.complaint {
		f.complaint = err.Error()
		for line := range strings.SplitSeq(f.complaint, "\n") {
			f.log.Error().Str("folder", f.dir).Msg("policy not reloaded, the old bundle stays in force: " + line)
		}
	}
}

// look takes one step.
func (f *follower) look() error {
	if f.handled && !f.touched() {
		return nil
	}
	before := f.last
	var err error
	f.handled = false
	if f.last, err = readFolder(f.dir); err != nil || before == nil || !maps.Equal(before.files, f.last.files) {
		return err
	}
	if maps.Equal(f.last.files, f.active) {
		if f.complaint != "" {
			f.log.Info().Str("folder", f.dir).Msg("the policy folder matches the active bundle again")
		}
		f.handled, f.complaint = true, ""
		return nil
	}
	if err := f.halfWritten(); err != nil {
		return err
	}
	err = f.activate(f.last.files)
	f.handled = !errors.Is(err, writv1.Unavailable) && !errors.Is(err, writv1.Overloaded)
	if err == nil {
		f.active, f.complaint = f.last.files, ""
	}
	return err
}

func (f *follower) touched() bool {
	for name, before := range f.last.seen {
		// The folder's own name may be a link that now leads elsewhere.
		path := f.dir
		if name != "." {
			path = f.last.folder.(disk).path(name)
		}
		now, err := os.Stat(path)
		if err != nil || !os.SameFile(before, now) || now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
			return true
		}
	}
	return false
}

// halfWritten looks for a file that its writer has not finished. Such a file may well load, without its last rules.
func (f *follower) halfWritten() error {
	for name, text := range f.last.files {
		old := f.active[name]
		rest, shortened := strings.CutPrefix(old, text)
		switch {
		case text == old:
		case openForWriting(f.last.folder.(disk).path(name)):
			return fmt.Errorf("%s is still open for writing", name)
		case text == "":
			return fmt.Errorf("%s has become empty; if that is meant, delete it or leave a comment in it", name)
		case shortened && strings.HasSuffix(old, "\n") && !strings.HasSuffix(text, "\n") && rest[0] != '\n' && rest[0] != '\r':
			return fmt.Errorf("%s is cut off within a line; if it is complete, end it with a line break", name)
		}
	}
	return nil
}
