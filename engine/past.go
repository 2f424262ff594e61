package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
)

const (
	maxNameRunes = 50
	// orphanGrace is for the agents of an invocation that was killed, which its watchdog has already asked to stop.
	orphanGrace = 2 * time.Second
)

var (
	runsDir      = filepath.Join(".agentbatch", "runs")
	unsafeInName = regexp.MustCompile(`[^\pL\pN_-]+`)
)

// Past is a run directory, locked, with what its invocations so far have left.
type Past struct {
	// Scopes and Shard go into [suite.Options], so that it goes on as the same run, and no filter takes results out of it.
	Scopes []suite.Scope
	Shard  suite.Shard

	journal *manifest.Journal
	history *manifest.History
}

// Reopen locks the run in dir so that it can be resumed. Where there is none yet, resuming begins it.
func Reopen(dir string) (*Past, error) {
	journal, err := manifest.OpenJournal(dir)
	if err != nil {
		return nil, err
	}
	past := &Past{journal: journal}
	if past.history, err = journal.History(); err == nil && past.history.Plan != nil {
		err = json.Unmarshal(past.history.Plan.Scopes, &past.Scopes)
		if shard := past.history.Plan.Run.Shard; shard != nil {
			past.Shard = suite.Shard{Index: shard.Index, Count: shard.Count}
		}
	}
	if err != nil {
		return nil, errors.Join(err, journal.Close())
	}
	return past, nil
}

func noPast() *Past { return &Past{history: &manifest.History{}} }

// Dir returns the run directory.
func (p *Past) Dir() string { return p.journal.Dir }

// Fleet returns the flags that reach its workers, if they may still be at the run.
func (p *Past) Fleet() map[string]string { return p.history.Handover.Flags }

// Close lets go of the run.
func (p *Past) Close() error { return p.journal.Close() }

// create begins a run in dir, or else in a new directory named after the suite.
func create(s *suite.Suite, dir string) (*Past, error) {
	if dir == "" {
		stem := filepath.Join(runsDir, runID(s, time.Now()))
		err := os.MkdirAll(runsDir, 0o700)
		_ = os.WriteFile(filepath.Join(runsDir, ".gitignore"), []byte("*\n"), 0o600) // transcripts are not for a repository
		for n := 1; err == nil && dir == "" || errors.Is(err, fs.ErrExist); n++ {
			dir = strings.TrimSuffix(stem+"-"+strconv.Itoa(n), "-1")
			err = os.Mkdir(dir, 0o700)
		}
		if err != nil {
			return nil, err
		}
	}
	journal, err := manifest.OpenJournal(dir)
	if err != nil {
		return nil, err
	}
	if manifest.HoldsRun(dir) {
		return nil, errors.Join(fmt.Errorf("%s %w", dir, manifest.ErrExists), journal.Close())
	}
	return &Past{journal: journal, history: &manifest.History{}}, nil
}

func runID(s *suite.Suite, started time.Time) string {
	name := []rune(cmp.Or(strings.Trim(unsafeInName.ReplaceAllString(s.Name, "-"), "-"), "run"))
	return string(name[:min(len(name), maxNameRunes)]) + "-" + started.UTC().Format("20060102-150405")
}

// Latest returns the run under .agentbatch/runs that was begun last: of one job file or, with none named, of any.
func Latest(jobFile string) (dir string, err error) {
	entries, _ := os.ReadDir(runsDir)
	wanted, _ := os.Stat(jobFile)
	var latest, damagedAt time.Time
	var damaged error
	for _, entry := range entries {
		plan, err := manifest.FirstPlan(filepath.Join(runsDir, entry.Name()))
		if journal, _ := os.Stat(filepath.Join(runsDir, entry.Name(), manifest.JournalFile)); err != nil && journal != nil && journal.Size() > 0 && journal.ModTime().After(damagedAt) {
			damaged, damagedAt = err, journal.ModTime()
		}
		if err != nil || plan.Run.StartedAt.Before(latest) {
			continue
		}
		if its, _ := os.Stat(plan.Run.File); jobFile == "" || os.SameFile(its, wanted) {
			dir, latest = filepath.Join(runsDir, entry.Name()), plan.Run.StartedAt
		}
	}
	if damagedAt.After(latest) { // it may be the one that is meant
		return "", damaged
	}
	if dir == "" {
		return "", fmt.Errorf("%s holds no run of %s", runsDir, cmp.Or(jobFile, "any job file"))
	}
	return dir, nil
}

// File returns the job file that the run was last given, or "" if it has not begun or is a call's.
func (p *Past) File() string {
	if p.history.Plan == nil {
		return ""
	}
	return p.history.Plan.Run.File
}
