package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// maxIdle is how long a worker keeps the files and the processes of a run that it hears nothing of.
const maxIdle = 5 * time.Minute

// Worker takes steps of the runs that other machines submit. Only agentbatch-temporal has one.
type Worker struct {
	Name  string
	Store manifest.Store
	// Providers are those that it serves, and Logins its names for their accounts.
	Providers []providers.Provider
	Logins    map[string]string
	Terms     fleet.Terms
	// Environ is what secrets are read from. Inherited is what a provider's agents get of it unasked.
	Environ   []string
	Inherited func(providers.Provider) []string

	mu    sync.Mutex
	posts map[manifest.Digest]*post
	// nextStart is when each CLI may next be started.
	nextStart map[string]time.Time
}

// enter returns the post for a run, which stays until leave is called.
func (w *Worker) enter(ctx context.Context, outline manifest.Digest) (p *post, leave func(), err error) {
	w.mu.Lock()
	if w.posts == nil {
		w.posts, w.nextStart = map[manifest.Digest]*post{}, map[string]time.Time{}
	}
	if p = w.posts[outline]; p == nil {
		p = &post{host: w}
		w.posts[outline] = p
	}
	p.users, p.visits = p.users+1, p.visits+1
	w.mu.Unlock()
	return p, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		p.users--
		visits := p.visits
		if p.idle != nil {
			p.idle.Stop()
		}
		p.idle = time.AfterFunc(maxIdle, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if p.users == 0 && p.visits == visits {
				delete(w.posts, outline)
				go p.close(ctx)
			}
		})
	}, p.setUp(ctx, outline)
}

// Close removes all that it holds. No step may be under way.
func (w *Worker) Close(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.posts {
		p.idle.Stop()
		p.close(ctx)
	}
}

// Inspect implements [fleet.Worker].
func (w *Worker) Inspect(ctx context.Context, outline manifest.Digest) ([]fleet.Verdict, error) {
	p, leave, err := w.enter(ctx, outline)
	defer leave()
	if err != nil {
		return nil, err
	}
	return p.verdicts, nil
}

// Step implements [fleet.Worker].
func (w *Worker) Step(ctx context.Context, step fleet.Step, heard func()) (report fleet.Report, err error) {
	p, leave, err := w.enter(ctx, step.Outline)
	defer leave()
	if err != nil {
		return report, err
	}
	last, err := fleet.Get[manifest.Result](w.Store, step.Last)
	if err != nil {
		return report, err
	}
	t, role, err := p.accept(step, last)
	if err != nil {
		return report, errors.New(p.masker.Text(err.Error()))
	}
	if role.provider.Capabilities().StartsAlone && !role.sample.Request.SharedProcess {
		w.awaitTurn(role.sample.Agent.Use)
	}

	result, outcome := p.step(ctx, t, step.Arm, last, sync.OnceFunc(heard))
	if step.Again {
		result.Warnings = append(result.Warnings, "a worker was lost in the middle of it, and what was spent there is not known")
	}
	report.Outcome, report.Outcome.Message = outcome, terminal.Shorten(outcome.Message, fleet.MaxMessage)
	if report.Kept, err = p.takeKept(t); err != nil {
		result.Workspace, result.Warnings = "", append(result.Warnings, "the workspace was not kept: "+err.Error())
	}
	if report.Result, err = fleet.Put(w.Store, result); err != nil {
		err = fmt.Errorf("store the result: %w", err)
	}
	return report, err
}

// awaitTurn keeps the starts of a CLI on this machine apart.
func (w *Worker) awaitTurn(cli string) {
	w.mu.Lock()
	wait := max(time.Until(w.nextStart[cli]), 0)
	w.nextStart[cli] = time.Now().Add(wait + scheduler.StartGap)
	w.mu.Unlock()
	time.Sleep(wait)
}

// takeKept moves the trial's directory to the store, if a step has just kept it.
func (p *post) takeKept(t task) (manifest.Digest, error) {
	dir := filepath.Join(p.runDir, keptName(t.Trial))
	if info, _ := os.Lstat(dir); info == nil || !info.IsDir() {
		return "", nil
	}
	defer reaper.RemoveAll(dir) //nolint:errcheck // or else with the post
	return fleet.PutWritten(p.store, func(w io.Writer) error { return workspace.Pack(w, dir, ".", workspace.WithLinks) })
}
