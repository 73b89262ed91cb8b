package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
)

// Installation is writ's place in one client's settings for one project.
type Installation struct {
	Client *Client
	// State is the project's Hook.State.
	Project, State string
}

// Path is the settings file.
func (i Installation) Path() string { return filepath.Join(i.Project, i.Client.Settings) }

// undo lets a file that nobody has changed since be put back byte for byte.
type undo struct {
	Version int    `json:"version"`
	Existed bool   `json:"existed"`
	Before  []byte `json:"before"`
	After   []byte `json:"after"`
}

func (i Installation) undoPath() string { return filepath.Join(i.State, i.Client.Name+".install") }

// without gives the settings file as it is without writ.
func (i Installation) without() (u undo, installed bool, err error) {
	current, err := os.ReadFile(i.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return undo{}, false, nil
	} else if err != nil {
		return undo{}, false, err
	}
	saved, _ := os.ReadFile(i.undoPath()) // Without it, the hooks are taken out one by one.
	if json.Unmarshal(saved, &u) == nil && string(u.After) == string(current) {
		return u, true, nil
	}
	s, err := parseSettings(current)
	if err != nil {
		return undo{}, false, fmt.Errorf("%s was left as it is, because it cannot be read: %w", i.Path(), err)
	}
	if !s.remove(i.Client) {
		return undo{Existed: true, Before: current}, false, nil
	}
	return undo{Existed: true, Before: s.text()}, true, nil
}

// Installed reports whether the settings have writ's hooks.
func (i Installation) Installed() (bool, error) {
	_, installed, err := i.without()
	return installed, err
}

// Install adds hooks that run program, which is a shell word, with the flags. It replaces any that writ has added before.
func (i Installation) Install(program, flags string, wait time.Duration) error {
	u, _, err := i.without()
	if err != nil {
		return err
	}
	s, err := parseSettings(u.Before)
	if err == nil {
		err = s.add(i.Client, program+runWords(i.Client)+flags, wait)
	}
	if err != nil {
		return fmt.Errorf("%s was left as it is: %w", i.Path(), err)
	}
	u.Version, u.After = 1, s.text()
	record, err := json.Marshal(u)
	if err := cmp.Or(err, os.MkdirAll(i.State, 0o700), os.MkdirAll(filepath.Dir(i.Path()), 0o755)); err != nil {
		return err
	}
	if err := os.WriteFile(i.undoPath(), record, 0o600); err != nil {
		return err
	}
	return os.WriteFile(i.Path(), u.After, 0o644) // In place, which keeps its mode and any link to it.
}

// Uninstall takes writ's hooks out, and reports whether there were any.
func (i Installation) Uninstall() (installed bool, err error) {
	u, installed, err := i.without()
	switch {
	case !installed:
		return false, err
	case u.Existed:
		err = os.WriteFile(i.Path(), u.Before, 0o644)
	default:
		err = os.Remove(i.Path())
		_ = os.Remove(filepath.Dir(i.Path())) // Only if it is empty.
	}
	if err == nil {
		_ = os.Remove(i.undoPath())
	}
	return true, err
}

// SwitchedOff lists the settings files, in the project and the home folder, that turn off all of the client's hooks.
func (i Installation) SwitchedOff(home string) (paths []string) {
	for _, folder := range []string{i.Project, home} {
		for _, name := range hookSettings {
			text, err := os.ReadFile(filepath.Join(folder, name))
			if err != nil || filepath.Dir(name) != filepath.Dir(i.Client.Settings) {
				continue
			}
			if s, err := parseSettings(text); err == nil && s.turnsHooksOff() {
				paths = append(paths, filepath.Join(folder, name))
			}
		}
	}
	return paths
}
