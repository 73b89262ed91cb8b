package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryPatchStillApplies(t *testing.T) {
	for _, m := range mutants {
		for _, patch := range m.patches {
			if text, err := os.ReadFile(filepath.Join("..", patch.File)); !strings.Contains(string(text), patch.Old) {
				t.Errorf("to take out %s, %s must hold %q (%v)", m.without, patch.File, patch.Old, err)
			}
		}
	}
}
