package visible

import "github.com/go-json-experiment/json/jsontext"

// maxIndented bounds what is indented, since deep nesting makes a text many times longer.
const maxIndented = 64 << 10

// Layout lays JSON out for reading, with its keys in their order and its numbers as they were written. It undoes
// needless escapes, with which "\u0061dmin" could pass for noise. The result still needs [Lines].
func Layout[S ~[]byte](raw S) string {
	value := jsontext.Value(raw).Clone()
	options := []jsontext.Options{jsontext.PreserveRawStrings(false)}
	if len(value) <= maxIndented {
		options = append(options, jsontext.WithIndent("  "))
	}
	_ = value.Format(options...) // What is not JSON is shown as it is.
	return string(value)
}
