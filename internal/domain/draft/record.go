package draft

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// RecordFile holds what a draft was made from and what it wrote, by which Redraft tells the author's edits.
// Its name begins with a dot, so it is not part of the policy.
const RecordFile = ".draft.json"

const recordVersion = 1

type record struct {
	Version  int               `json:"version"`
	Plan     Plan              `json:"plan"`
	Files    map[string]string `json:"files"`
	TaskFile string            `json:"task_file,omitempty"`
}

// ErrNoRecord is for a policy that was written by hand, or by a release that kept no record.
var ErrNoRecord = errors.New("the policy has no " + RecordFile + ", so a draft's text cannot be told from its author's")

func (r record) encode() string { return indented(r) }

func indented(v any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(v) // It holds only what JSON gave.
	return text.String()
}

func (d Draft) record() (r record, _ error) {
	text, kept := d.Files[RecordFile]
	if !kept {
		return r, ErrNoRecord
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&r); err != nil {
		return r, fmt.Errorf("%s is damaged: %w", RecordFile, err)
	}
	if r.Version != recordVersion {
		return r, fmt.Errorf("%s has version %d, and this writ reads version %d", RecordFile, r.Version, recordVersion)
	}
	return r, nil
}

// Plan is what the draft was last made from.
func (d Draft) Plan() (Plan, error) {
	r, err := d.record()
	return r.Plan, err
}
