package engine

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
)

const (
	modulePath = "github.com/agentbatch/agentbatch"
	// maxAnnounced is how many arms the opening lines name, above the debug level.
	maxAnnounced = 20
	maxNameRunes = 50
)

var unsafeInName = regexp.MustCompile(`[^\pL\pN_-]+`)

// Version returns the version of agentbatch that this program was built with.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// createRun starts the journal in dir, or else in a new directory named after the suite.
func createRun(ctx context.Context, s *suite.Suite, bound *agents, dir string) (*manifest.Journal, string, error) {
	plan := manifest.Plan{Run: manifest.Run{
		Suite: s.Name, Description: s.Description, StartedAt: time.Now().UTC(),
		Version: Version(), File: filepath.Join(s.Dir, filepath.Base(s.Path)), GitCommit: gitCommit(ctx, s.Dir),
		Concurrency: s.Concurrency, Providers: map[string]manifest.Program{}, Inputs: s.Inputs,
	}}
	for _, arm := range s.Arms() {
		installed := bound.of(arm).Installation
		plan.Run.Providers[arm.Label] = manifest.Program{
			Use: arm.Agent.Use, Executable: manifest.Known(installed.Executable), Version: manifest.Known(installed.Version),
			Billing: manifest.Known(string(installed.Billing)),
		}
		plan.Arms = append(plan.Arms, manifest.Arm{
			Job: arm.Job.ID, Provider: arm.Label, Trials: arm.Len(), Policy: arm.Request.Policy, Graded: arm.Graded(), Gate: manifest.Gate(arm.Gate),
		})
	}

	name := []rune(cmp.Or(strings.Trim(unsafeInName.ReplaceAllString(s.Name, "-"), "-"), "run"))
	stem := string(name[:min(len(name), maxNameRunes)]) + "-" + plan.Run.StartedAt.Format("20060102-150405")
	plan.Run.ID = stem
	for n := 2; ; n++ {
		path := cmp.Or(dir, filepath.Join(".agentbatch", "runs", plan.Run.ID))
		journal, err := manifest.CreateJournal(path, plan)
		if dir != "" || !errors.Is(err, manifest.ErrExists) {
			return journal, path, err
		}
		plan.Run.ID = stem + "-" + strconv.Itoa(n)
	}
}

func gitCommit(ctx context.Context, dir string) *string {
	commit, err := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "--verify", "--quiet", "HEAD").Output()
	if err != nil {
		return nil
	}
	return manifest.Known(strings.TrimSpace(string(commit)))
}

// announce says what each agent may do, and where.
func announce(ctx context.Context, s *suite.Suite, bound *agents, dir string) {
	log := zerolog.Ctx(ctx)
	log.Info().Str("suite", s.Name).Int("trials", s.Len()).Int("concurrency", s.Concurrency).Str("out", dir).Msg("starting")
	for i, arm := range s.Arms() {
		level := zerolog.InfoLevel
		if i >= maxAnnounced {
			level = zerolog.DebugLevel
		}
		line := log.WithLevel(level)
		if billing := bound.of(arm).Installation.Billing; billing != "" {
			line.Str("billing", string(billing))
		}
		line.Str("job", arm.Job.ID).Str("provider", arm.Label).Int("trials", arm.Len()).
			Str("policy", string(arm.Request.Policy)).Str("directory", cmp.Or(arm.Cwd, "a new empty one")).Msg("planned")
	}
}
