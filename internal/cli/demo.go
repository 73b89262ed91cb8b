package cli

import (
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/cli/demo"
)

func (a *app) demo() *cobra.Command {
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch writ guard a small support desk",
		Long: `Watch writ guard a small support desk: a lookup, some refusals, and a refund that a person approves.

It runs the real services in a temporary folder, which it removes afterwards.`,
	}
	web := cmd.Flags().Bool("web", false, "wait for you to answer in the web console, in place of playing the user")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config := demo.Config{Out: a.stdout, JSON: a.json, User: demo.PlayUser, Log: zerolog.New(visibleWriter{a.stderr}).Level(zerolog.ErrorLevel)}
		if *web {
			// The browser still has to load the page that follows the click, and a person may want to look around.
			config.User, config.Linger = demo.AskInBrowser, 3*time.Second
			if isTerminal(a.stdout) {
				config.Linger = time.Hour
			}
		}
		return demo.Run(cmd.Context(), config)
	}
	return cmd
}
