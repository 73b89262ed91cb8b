package cli

import (
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/demo"
)

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Watch writ guard a small support desk", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Watch writ guard a small support desk: a lookup, some refusals, and a refund that a person approves.

It runs the real services in a temporary folder, which it removes afterwards.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := zerolog.New(visibleWriter{a.stderr}).Level(zerolog.ErrorLevel)
			return demo.Run(cmd.Context(), demo.Config{Out: a.stdout, JSON: a.json, Log: log, User: demo.PlayUser})
		},
	}
}
