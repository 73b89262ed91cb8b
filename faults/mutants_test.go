package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func holds(path, wanted string) bool {
	text, _ := os.ReadFile(path) // A file that is missing holds nothing.
	return strings.Contains(string(text), wanted)
}

func TestEveryPatchStillAppliesAndItsTestsExist(t *testing.T) {
	for _, m := range mutants {
		if !holds(filepath.Join("..", m.patch.File), m.patch.Old) {
			t.Errorf("%s: %s must hold %q", m, m.patch.File, m.patch.Old)
		}
		for _, test := range m.tests {
			files, _ := filepath.Glob(filepath.Join("..", test.Package, "*_test.go"))
			if !slices.ContainsFunc(files, func(path string) bool { return holds(path, "func "+test.Name+"(") }) {
				t.Errorf("%s: %s has no %s", m, test.Package, test.Name)
			}
		}
	}
}
