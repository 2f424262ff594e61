package cli

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	progressInterval = 10 * time.Second
	maxLoggedReason  = 300
)

var (
	logLevels  = []string{"debug", "info", "warn", "error"}
	logFormats = []string{"text", "json"}
)

type logFlags struct{ level, format string }

func addLogFlags(flags *pflag.FlagSet) *logFlags {
	f := &logFlags{}
	flags.StringVar(&f.level, "log-level", "info", "least `level` to log: debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", "text", "`format` of the log on stderr: text or json")
	return f
}

func (f *logFlags) logger(p Process) (zerolog.Logger, error) {
	if !slices.Contains(logLevels, f.level) {
		return zerolog.Nop(), errors.New("--log-level: " + spell.Unknown("level", f.level, logLevels))
	}
	if !slices.Contains(logFormats, f.format) {
		return zerolog.Nop(), errors.New("--log-format: " + spell.Unknown("format", f.format, logFormats))
	}
	out := zerolog.SyncWriter(p.Stderr)
	if f.format == "text" {
		plain := !isTerminal(p.Stderr) || providers.Env{Inherited: p.Environ}.Get("NO_COLOR") != ""
		out = zerolog.ConsoleWriter{
			Out: out, NoColor: plain, TimeFormat: time.TimeOnly,
			FieldsOrder: []string{"suite", "job", "provider", "trial", "status", "kind", "done", "trials", "passed", "failed"},
		}
	}
	level, err := zerolog.ParseLevel(f.level)
	return zerolog.New(out).Level(level).With().Timestamp().Logger(), err
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress logs a run at a calm rate: a count now and then, and each provider's first error of each kind.
type progress struct {
	log    *zerolog.Logger
	trials int
	counts manifest.Counts
	last   time.Time
	warned map[string]bool
}

func newProgress(log *zerolog.Logger, trials int) *progress {
	return &progress{log: log, trials: trials, last: time.Now(), warned: map[string]bool{}}
}

func (p *progress) note(result *manifest.Result) {
	p.counts.Add(result.Status)
	level := zerolog.DebugLevel
	if result.Status == manifest.Errored {
		if key := result.Provider + "\n" + string(result.Reason.Kind); !p.warned[key] {
			p.warned[key], level = true, zerolog.WarnLevel
		}
	}
	if event := p.log.WithLevel(level); event.Enabled() {
		event.Str("trial", result.ID).Str("status", string(result.Status))
		if reason := result.Reason; reason != nil {
			event.Str("kind", string(reason.Kind)).Str("reason", terminal.Shorten(reason.Message, maxLoggedReason))
		}
		event.Msg("trial ended")
	}

	if time.Since(p.last) >= progressInterval {
		p.last = time.Now()
		p.log.Info().Int("done", p.counts.Total).Int("trials", p.trials).
			Int("passed", p.counts.Passed).Int("failed", p.counts.Failed).Int("errors", p.counts.Errored).Msg("progress")
	}
}
