package cli

import (
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/report"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	barsInterval = 200 * time.Millisecond
	// Lines come ever more slowly, from the first of these intervals to the second.
	firstLineAfter, lineInterval = 10 * time.Second, time.Minute
	maxLoggedReason              = 300
)

// progress shows how far a run has come: as bars on a terminal, and otherwise as lines of the log.
type progress struct {
	*console
	logger  *zerolog.Logger
	stop    chan struct{}
	showing sync.WaitGroup

	mu     sync.Mutex
	state  *manifest.Progress // nil until the run has begun
	warned map[string]bool
}

func newProgress(c *console, logger *zerolog.Logger) *progress {
	return &progress{console: c, logger: logger, stop: make(chan struct{}), warned: map[string]bool{}}
}

// hasBars is false where something else needs the terminal, or the user wants quiet.
func (p *progress) hasBars() bool {
	return isTerminal(p.Stderr) && providers.Env{Inherited: p.Environ}.Get("TERM") != "dumb" &&
		p.log.format == "text" && p.logger.GetLevel() <= zerolog.InfoLevel && !p.asks && (!p.events || !isTerminal(p.Stdout))
}

func (p *progress) begin(dir string, trials int) {
	if trials == 0 {
		return
	}
	view, err := manifest.Open(dir)
	if err != nil { // the run will report it
		return
	}
	defer view.Close()
	p.state, view.Progress.Since = view.Progress, time.Now()
	show, interval, longest := p.logLines, firstLineAfter, lineInterval
	if p.hasBars() {
		show, interval, longest = p.drawBars, barsInterval, barsInterval
	}
	p.showing.Go(func() {
		for ; ; interval = min(2*interval, longest) {
			select {
			case <-p.stop:
				return
			case <-time.After(interval):
				p.mu.Lock()
				show(time.Now())
				p.mu.Unlock()
			}
		}
	})
}

func (p *progress) end() {
	close(p.stop)
	p.showing.Wait()
	p.footer.Show("")
}

func (p *progress) drawBars(now time.Time) {
	var text strings.Builder
	report.Bars(&text, p.state, now, p.styleOf(p.Stderr))
	lines := slices.Collect(strings.Lines(text.String()))
	if _, height, err := term.GetSize(int(p.Stderr.(*os.File).Fd())); err == nil && height > 2 && len(lines) >= height {
		lines = append(lines[:height-2], "…\n") // what has scrolled away cannot be redrawn
	}
	p.footer.Show(strings.Join(lines, ""))
}

func (p *progress) logLines(now time.Time) {
	for _, one := range p.state.Providers {
		if one.Pending == 0 {
			continue
		}
		line := p.logger.Info().Str("provider", one.Provider).Int("done", one.Total-one.Pending).Int("trials", one.Total).
			Int("passed", one.Passed).Int("failed", one.Failed).Int("errors", one.Errored)
		if one.CostUSD != nil {
			line.Float64("cost_usd", math.Round(*one.CostUSD*1e4)/1e4)
		}
		if left, known := p.state.TimeLeft(one, now); known {
			line.Str("left", report.Roughly(left))
		}
		if pause, paused := p.state.PauseOf(one, now); paused {
			line.Time("paused_until", pause.Until.Local())
		}
		line.Msg("progress")
	}
}

func (p *progress) pause(pause manifest.Pause) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state != nil {
		p.state.Pause(pause)
	}
}

// note logs each provider's first error of each kind, and every trial at the debug level.
func (p *progress) note(result *manifest.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state != nil {
		p.state.Add(result)
	}
	level := zerolog.DebugLevel
	if result.Status == manifest.Errored {
		if key := result.Provider + "\n" + string(result.Reason.Kind); !p.warned[key] {
			p.warned[key], level = true, zerolog.WarnLevel
		}
	}
	if event := p.logger.WithLevel(level); event.Enabled() {
		event.Str("trial", result.ID).Str("status", string(result.Status))
		if reason := result.Reason; reason != nil {
			event.Str("kind", string(reason.Kind)).Str("reason", terminal.Shorten(reason.Message, maxLoggedReason))
		}
		event.Msg("trial ended")
	}
}
