package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/isolation"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

func looksAtFiles(c check.Check) bool { return c.Kind == check.Run || c.Kind == check.Changed }

// open returns the trial's directory, set up, or nil if nothing needs one. One that is not nil must be closed, even with an error.
func (b *bench) open(ctx context.Context, t task, lane string, agentNeedsIt bool) (space *workspace.Workspace, err error) {
	switch trial := t.Trial; {
	case !agentNeedsIt && trial.Workspace == (suite.Workspace{}) && !slices.ContainsFunc(trial.Checks, looksAtFiles):
		return nil, nil
	case trial.Request.Dir != "":
		space, err = b.root.InPlace(trial.Request.Dir)
	default:
		if space, err = b.root.Private(ctx, t.source, lane); err == nil && trial.Workspace.Setup != nil {
			err = b.setUp(ctx, t, space)
		}
	}
	switch {
	case err == nil:
		return space, nil
	case ctx.Err() != nil:
		return space, providers.Errorf(providers.KindCancelled, "stopped while its workspace was being prepared")
	default:
		return space, providers.Errorf(providers.KindSetup, "%v", err)
	}
}

func (b *bench) setUp(ctx context.Context, t task, space *workspace.Workspace) error {
	setup := t.Trial.Workspace.Setup
	place, err := b.placeOf(t, space)
	if err != nil {
		return err
	}
	ran, err := setup.Run(ctx, place, "")
	if err == nil && !ran.Succeeded {
		err = errors.Join(errors.New(ran.Account), ran.Doubt)
	} else if err == nil && place.Cell != nil {
		err = isolation.PassHomeOn(place.Cell.Private, space.Scratch)
	}
	if err != nil {
		return fmt.Errorf("setup %s: %w", setup, err)
	}
	return space.Rebase(ctx)
}

// placeOf is where setup and run commands run. They may run the agent's code, so they inherit no model's key, and are confined like it.
func (b *bench) placeOf(t task, space *workspace.Workspace) (check.Place, error) {
	env, temp := b.of(t.Trial).env, filepath.Join(space.Scratch, "commands", "tmp")
	place := check.Place{Dir: space.Dir, Elsewhere: b.worker != "", Env: env.Without(secret.Names(env.Inherited)...).With(env.Set).With(map[string]string{
		"AGENTBATCH_SUITE_DIR": b.root.SuiteDir, "AGENTBATCH_TRIAL": t.Trial.ID, "TMPDIR": temp,
	})}
	if isolation := b.isolationOf(t); isolation.Confines() {
		// With a home of their own, the agent cannot set the checks up, and a regrade finds what they found.
		isolation.Hidden = append(isolation.Hidden, filepath.Dir(space.Scratch))
		place.Cell = isolation.Cell(filepath.Dir(temp), providers.Mount{Path: temp, Writable: true})
	}
	return place, os.MkdirAll(temp, 0o700)
}

// takePatch comes before the checks, which add files of their own.
func (b *bench) takePatch(ctx context.Context, space *workspace.Workspace, result *manifest.Result) {
	changes, err := space.Changes(ctx)
	if err == nil {
		result.Changed, result.Unpatched = changes.Files, changes.Unpatched
	}
	switch {
	case err != nil:
	case changes.Patch == nil:
		err = fmt.Errorf("it is larger than %d MiB", workspace.MaxPatch>>20)
	case b.hidesSecret(space, changes):
		result.Masked, err = true, errors.New("a binary file in it holds a secret")
	case len(changes.Patch) > 0 && b.store != nil:
		masked := b.masker.Text(string(changes.Patch))
		result.Masked = masked != string(changes.Patch)
		result.Patch, err = b.store.Put(strings.NewReader(masked))
	}
	if err != nil {
		result.Warnings = append(result.Warnings, "the patch was not kept: "+err.Error())
	}
}

// hidesSecret looks into the files themselves, because a patch has a binary one compressed.
func (b *bench) hidesSecret(space *workspace.Workspace, changes workspace.Changes) bool {
	return bytes.Contains(changes.Patch, []byte("\nGIT binary patch\n")) && slices.ContainsFunc(changes.Files, func(name string) bool {
		path := filepath.Join(space.Dir, name)
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			return false
		}
		content, _ := os.ReadFile(path)
		return bytes.IndexByte(content, 0) >= 0 && b.masker.Text(string(content)) != string(content)
	})
}

func keptName(trial suite.Trial) string { return filepath.Join(manifest.KeptDir, trial.Digest[:16]) }

// keep moves the directory into the run's if it is wanted, in place of an earlier attempt's. With no space, it only lets go of one that is no longer wanted.
func (b *bench) keep(trial suite.Trial, space *workspace.Workspace, result *manifest.Result) {
	when := cmp.Or(b.Keep, trial.Workspace.Keep, suite.KeepNever)
	wanted := when == suite.KeepAlways || result.Status != manifest.Passed
	if when == suite.KeepNever || b.runDir == "" || space == nil && wanted || space != nil && !space.IsPrivate() {
		return
	}
	name := keptName(trial)
	err := reaper.RemoveAll(filepath.Join(b.runDir, name))
	if result.Workspace = ""; wanted && err == nil {
		result.Workspace, err = filepath.ToSlash(name), space.MoveTo(filepath.Join(b.runDir, name))
	}
	if err != nil {
		result.Warnings = append(result.Warnings, "the workspace was not kept: "+err.Error())
	}
}
