// Command generate writes the generated reference into docs/, and the generated types into sdk/.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/writ/writ/internal/platform/reference"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate ROOT")
	}
	for folder, files := range map[string]map[string][]byte{"docs": reference.Files(), "sdk": reference.SDKFiles()} {
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(os.Args[1], folder, name), text, 0o644); err != nil {
				log.Fatal(err)
			}
		}
	}
}
