// Command writ runs and drives writ, an authorization system for AI agents' tool calls.
package main

import (
	"os"

	"github.com/writ/writ/internal/cli"
)

func main() { os.Exit(cli.Main()) }
