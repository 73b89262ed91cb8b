package policy_test

import (
	"strings"
	"testing"
)

func TestNestingCannotMultiplyTheWorkOfASchemaThatContainsItself(t *testing.T) {
	check := mustLoad(t, tool(`params: {$ref: "#/$defs/filter", $defs: {
    group: {properties: {of: {type: array, items: {$ref: "#/$defs/filter"}}}},
    filter: {oneOf: [
      {$ref: "#/$defs/group", required: [op], properties: {op: {const: and}}},
      {$ref: "#/$defs/group", required: [op], properties: {op: {const: or}}}]}}}`)).Tool("t")
	for depth, valid := range map[int]bool{8: true, 30: false} {
		_, err := check.Reach(parsed(t, strings.Repeat(`{"op":"or","of":[`, depth)+strings.Repeat("]}", depth)))
		if (err == nil) != valid || !valid && !strings.Contains(err.Error(), "steps") {
			t.Errorf("%d levels: %v", depth, err)
		}
	}
}
