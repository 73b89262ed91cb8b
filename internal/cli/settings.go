package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const variableKey = "variable"

// fromEnvironment makes the named flags settings, which WRIT_ variables can give; with no names, all those
// defined so far. A request's fields are not settings: a stray variable must not change what is asked.
func fromEnvironment(flags *pflag.FlagSet, names ...string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Annotations[variableKey] == nil && (len(names) == 0 || slices.Contains(names, f.Name)) {
			variable := "WRIT_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
			f.Usage += " [$" + variable + "]"
			_ = flags.SetAnnotation(f.Name, variableKey, []string{variable}) // It fails only for an unknown flag.
		}
	})
}

// applyEnvironment fills in the settings that no flag gave.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		for _, variable := range f.Annotations[variableKey] {
			if value := os.Getenv(variable); value != "" && !f.Changed && err == nil {
				if cause := f.Value.Set(value); cause != nil {
					err = usagef("%s: %w", variable, cause)
				}
				f.Changed = true
			}
		}
	})
	return err
}

// refuseEmpty keeps an unset shell variable from meaning the local server, its admin or the default scope.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if f := flags.Lookup(name); f != nil && f.Changed && f.Value.String() == "" {
			return usagef("--%s: it is empty", name)
		}
	}
	return nil
}

// duration is a flag that reads durations as requests do, days included.
type duration time.Duration

func (*duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return writv1.For(time.Duration(*d)).String()
}

func (d *duration) Set(text string) error {
	var parsed writv1.Duration
	err := parsed.UnmarshalText([]byte(text))
	*d = duration(parsed.Std())
	return err
}

// expand gives a flag's value, or what it points at: "@FILE", or "-" for standard input.
func (a *app) expand(value string) (string, error) {
	source := a.stdin
	switch {
	case value == "-" || value == "@-":
		if a.stdinTaken {
			return "", usagef("only one flag can read standard input")
		}
		a.stdinTaken = true
	case strings.HasPrefix(value, "@"):
		file, err := os.Open(value[1:])
		if err != nil {
			return "", err
		}
		defer file.Close()
		source = file
	default:
		return value, nil
	}
	text, err := io.ReadAll(io.LimitReader(asUTF8(source), api.MaxBundleRequestBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > api.MaxBundleRequestBytes:
		return "", writv1.TooLarge.Errorf("%s holds more than %d bytes", value, api.MaxBundleRequestBytes)
	case len(bytes.TrimSpace(text)) == 0:
		return "", usagef("%s is empty", value)
	}
	return string(bytes.TrimSpace(text)), nil
}

// expandFlag is expand with errors that name the flag.
func (a *app) expandFlag(flag, value string) (string, error) {
	text, err := a.expand(value)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	return text, nil
}

// asUTF8 also reads what Windows shells write when they redirect: UTF-16, with a byte-order mark.
func asUTF8(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

// logFlags gives a long-running command its log settings. Call the result once the flags have been parsed.
func (a *app) logFlags(cmd *cobra.Command) func() (zerolog.Logger, error) {
	levels := []string{"debug", "info", "warn", "error"}
	level := cmd.Flags().String("log-level", "info", "the least `level` to log: "+strings.Join(levels, ", "))
	fromEnvironment(cmd.Flags(), "log-level")
	complete(cmd, "log-level", levels)
	return func() (zerolog.Logger, error) {
		if !slices.Contains(levels, *level) {
			return zerolog.Nop(), usagef("--log-level must be one of %s", strings.Join(levels, ", "))
		}
		least, err := zerolog.ParseLevel(*level)
		var out io.Writer = visibleWriter{a.stderr}
		if !a.json && isTerminal(a.stderr) {
			out = zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly, NoColor: true}
		}
		return zerolog.New(out).Level(least).With().Timestamp().Logger(), err
	}
}

// visibleWriter takes whole lines, as a logger writes them.
type visibleWriter struct{ io.Writer }

func (w visibleWriter) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(w.Writer, visible.Line(strings.TrimSuffix(string(line), "\n")))
	return len(line), err
}

// complete offers a closed set of values for a flag.
func complete(cmd *cobra.Command, flag string, values []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // It fails only for an unknown flag.
}
