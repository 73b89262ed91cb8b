// Command generate writes the generated reference into a folder.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/writ/writ/internal/platform/reference"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	for name, text := range reference.Files() {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
