package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/agentbatch/agentbatch/internal/spell"
)

var (
	logLevels  = []string{"debug", "info", "warn", "error"}
	logFormats = []string{"text", "json"}
)

type logFlags struct{ level, format string }

func addLogFlags(root *cobra.Command) *logFlags {
	f, flags := &logFlags{}, root.PersistentFlags()
	flags.StringVar(&f.level, "log-level", "info", "least `level` to log: debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", "text", "`format` of the log on stderr: text or json")
	completeFlag(root, "log-level", logLevels...)
	completeFlag(root, "log-format", logFormats...)
	return f
}

func (f *logFlags) logger(p Process) (zerolog.Logger, error) {
	if !slices.Contains(logLevels, f.level) {
		return zerolog.Nop(), errors.New("--log-level: " + spell.Unknown("level", f.level, logLevels))
	}
	if !slices.Contains(logFormats, f.format) {
		return zerolog.Nop(), errors.New("--log-format: " + spell.Unknown("format", f.format, logFormats))
	}
	var out io.Writer = p.footer
	if f.format == "text" {
		out = zerolog.ConsoleWriter{
			Out: out, NoColor: !p.styleOf(p.Stderr).Coloured, TimeFormat: time.TimeOnly,
			FieldsOrder: []string{"suite", "job", "provider", "trial", "status", "kind", "done", "trials", "passed", "failed", "errors"},
		}
	}
	level, err := zerolog.ParseLevel(f.level)
	return zerolog.New(out).Level(level).With().Timestamp().Logger(), err
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
