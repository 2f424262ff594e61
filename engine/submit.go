package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
)

// submission is what the workers have been shown of a run, and what they have said.
type submission struct {
	shipper *fleet.Shipper
	outline manifest.Digest
	crews   []fleet.Crew
}

// absentAgents are those of a process that starts none.
func absentAgents(environ []string) *agents {
	return &agents{byArm: map[armKey]*boundArm{}, masker: secret.NewMasker(secret.InEnvironment(environ))}
}

// survey asks the workers, in place of this machine, whether each arm can run.
func (s *stage) survey(ctx context.Context) (err error) {
	store, storeDir := s.Fleet.Store()
	shipper := &fleet.Shipper{Store: store, Suite: s.suite, Root: &s.root, Extra: s.Ship, Without: realPaths(storeDir)}
	s.root.Hidden = maps.Clone(s.root.Hidden)
	for _, path := range shipper.Without {
		s.root.Hidden[path] = true
	}
	shipper.Shipment.Arms = s.arms
	s.agents, s.submission = absentAgents(s.environ()), &submission{shipper: shipper}
	roles := rolesOf(s.suite)
	for _, role := range roles {
		s.byArm[keyOfTrial(role.sample)] = &boundArm{probed: &probed{}}
	}
	if len(roles) > fleet.MaxArms || s.suite.Concurrency > fleet.MaxConcurrency {
		return fmt.Errorf("a run on workers has at most %d pairs of job and provider, and a concurrency of %d", fleet.MaxArms, fleet.MaxConcurrency)
	}

	outline := fleet.Outline{Nonce: rand.Text(), SuiteDir: s.suite.Dir, Hidden: hiddenOnWorkers(s.suite), Keep: s.Keep, Judges: s.judges}
	for _, role := range roles {
		if name, _, _ := strings.Cut(role.sample.Provider, ":"); name == providers.Auto {
			return errors.New(`provider "auto" may be another CLI on each worker; name one`)
		} else if err := fleet.Unfit(role.sample.Request); err != nil {
			return fmt.Errorf("job %s: %w", role.sample.Job, err)
		}
		sample, err := shipper.Sample(ctx, role.sample)
		if err != nil {
			return err
		}
		outline.Arms, shipper.Shipment.Labels = append(outline.Arms, fleet.Arm{Prices: role.prices, Sample: sample}), append(shipper.Shipment.Labels, role.sample.Provider)
	}
	if s.submission.outline, err = fleet.Put(store, outline); err == nil {
		s.submission.crews, err = s.Fleet.Survey(ctx, s.submission.outline)
	}
	for i, role := range roles {
		s.of(role.sample).hear(ctx, s.submission.crews, i, role)
	}
	return err
}

// hiddenOnWorkers names the suite's hidden files as they are shipped, which is with any link in the path of its directory.
func hiddenOnWorkers(s *suite.Suite) []string {
	paths := slices.Sorted(maps.Keys(s.Hidden))
	for _, dir := range realPaths(s.Dir) {
		for i, path := range paths {
			name, _ := filepath.Rel(dir, path)
			paths[i] = filepath.Join(s.Dir, name)
		}
	}
	return paths
}

// hear takes in what the crews say of an arm. One that serves it is enough.
func (b *boundArm) hear(ctx context.Context, crews []fleet.Crew, arm int, role role) {
	var refusals []string
	b.program.Use = role.sample.Agent.Use
	for _, crew := range crews {
		if verdict := crew.Verdicts[arm]; verdict.Problem == "" {
			b.program = b.program.Beside(verdict.Program)
		} else {
			refusals = append(refusals, fmt.Sprintf("worker %s: %s", strings.Join(crew.Workers, ", "), verdict.Problem))
		}
	}
	if len(refusals) == len(crews) {
		b.problem = errors.New("no worker serves it: " + strings.Join(refusals, "; "))
	} else if len(refusals) > 0 {
		zerolog.Ctx(ctx).Info().Str("job", role.sample.Job).Str("provider", role.sample.Provider).Strs("not_on", refusals).Msg("only some workers serve it")
	}
}

// submit ships what is to be run, and hands the schedule over.
func (r *run) submit(ctx context.Context, run manifest.Run) error {
	store, _ := r.Fleet.Store()
	shipment, err := r.ship(ctx, store)
	if err != nil {
		return fmt.Errorf("put the trials in the store: %w", err)
	}
	work := fleet.Work{Outline: r.submission.outline, Trials: shipment, Schedule: r.schedule}
	for _, crew := range r.submission.crews {
		work.Enlist(crew)
		zerolog.Ctx(ctx).Info().Strs("workers", crew.Workers).Int("slots", crew.Slots).Msg("found")
	}
	handover := manifest.Handover{ID: fmt.Sprint(run.ID, "-", strings.ToLower(rand.Text()[:8])), Flags: r.Fleet.Flags(), Trials: shipment}
	if err := r.past.journal.HandOver(handover); err != nil {
		return err
	}
	if err := r.Fleet.Start(ctx, handover.ID, work); err != nil {
		return errors.Join(err, r.past.Disown())
	}
	r.past.history.Handover, r.past.history.Since = handover, 0
	return nil
}

func (r *run) ship(ctx context.Context, store manifest.Store) (manifest.Digest, error) {
	shipper := r.submission.shipper
	for ordinal := range r.suite.Len() {
		if r.schedule.Settled.Has(ordinal) && !r.regrading.Has(ordinal) {
			continue
		}
		t, err := r.resumed(ordinal)
		if err == nil && r.regrading.Has(ordinal) && t.Earlier.Patch != "" {
			err = manifest.Copy(store, r.store, t.Earlier.Patch)
		}
		if err == nil {
			err = shipper.Add(ctx, ordinal, t.Task, t.source)
		}
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return "", err
		}
	}
	if err := shipper.Flush(); err != nil {
		return "", err
	}
	return fleet.Put(store, shipper.Shipment)
}
