package policy

import _ "embed"

// EditorSchema is a JSON Schema of policy files, which gives editors completion. Load checks much more.
//
//go:embed editor.schema.json
var EditorSchema string
