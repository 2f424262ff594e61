package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/workspace"
)

// fetchAtOnce is how many entries have their results fetched side by side.
const fetchAtOnce = 32

// Attach goes on recording options.Resume, which workers have been given, until it ends. It needs no job file.
// When ctx is cancelled the run is stopped, unless the cause is the fleet's for leaving.
func Attach(ctx context.Context, options Options) (*Outcome, error) {
	past := options.Resume
	if err := past.journal.Mend(); err != nil {
		return nil, &SetupError{err}
	}
	ctx, release := past.journal.UntilStopped(ctx)
	defer release()
	if options.OnBegin != nil {
		options.OnBegin(past.Dir(), past.history.Plan.Ordinals)
	}
	b := &bench{agents: absentAgents(options.environ()), Options: options, store: manifest.StoreOf(past.Dir()), runDir: past.Dir()}
	return b.follow(ctx, past)
}

// Disown gives up what the workers have of a run, so that it can be resumed.
func (p *Past) Disown() error { return p.journal.HandOver(manifest.Handover{}) }

// follower writes the workers' log into the journal.
type follower struct {
	*bench
	journal *manifest.Journal
	shared  manifest.Store
	orders  *fleet.Orders
	// written counts the lines that an earlier follower has written, and that are still to be passed over.
	written int
}

func (b *bench) follow(ctx context.Context, past *Past) (*Outcome, error) {
	if err := b.record(ctx, past); errors.Is(err, fleet.ErrLeaving) || errors.Is(err, fleet.ErrUnknown) {
		return &Outcome{Dir: past.Dir()}, err
	} else if err != nil {
		return &Outcome{Dir: past.Dir()}, fmt.Errorf("%w: %w", fleet.ErrLeaving, err)
	}
	return past.end()
}

func (b *bench) record(ctx context.Context, past *Past) (err error) {
	handover := past.history.Handover
	f := &follower{bench: b, journal: past.journal, written: past.history.Since}
	f.shared, _ = b.Fleet.Store()
	if f.orders, err = fleet.OpenOrders(f.shared, handover.Trials); err != nil {
		return err
	}
	work, err := b.Fleet.Follow(ctx, handover.ID, func(entries []fleet.Entry) error { return f.take(ctx, entries) })
	if err != nil {
		return err
	}
	for ordinal, reason := range work.Schedule.Skipped {
		skipped := fleet.Entry{Kind: fleet.Unfinished, Ordinal: ordinal, Result: work.Last[ordinal], Reason: manifest.Reason(reason), Final: true}
		if err := f.take(ctx, []fleet.Entry{skipped}); err != nil {
			return err
		}
	}
	return nil
}

// arrival is an entry with what it refers to.
type arrival struct {
	fleet.Entry
	task   fleet.Task
	result *manifest.Result
}

func (f *follower) take(ctx context.Context, entries []fleet.Entry) error {
	for ; f.written > 0 && len(entries) > 0; entries = entries[1:] {
		if slices.Contains([]fleet.EntryKind{fleet.Started, fleet.Recorded, fleet.Unfinished, fleet.Paused}, entries[0].Kind) {
			f.written--
		}
	}
	for some := range slices.Chunk(entries, fetchAtOnce) {
		arrivals := make([]arrival, len(some))
		var fetching errgroup.Group
		for i, entry := range some {
			arrivals[i].Entry = entry
			fetching.Go(func() error { return f.fetch(&arrivals[i]) })
		}
		if err := fetching.Wait(); err != nil {
			return err
		}
		for _, a := range arrivals {
			if err := f.write(ctx, a); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *follower) fetch(a *arrival) error {
	if a.Kind == fleet.Paused || a.Kind == fleet.Halted || a.Kind == fleet.Warned {
		return nil
	}
	order, err := f.orders.Order(a.Ordinal)
	if a.task = order.Task; err != nil {
		return err
	}
	if a.result, err = fleet.Get[manifest.Result](f.shared, a.Result); err != nil || a.result == nil {
		return err
	}
	// A worker knows its own secrets, and not ours, which a workspace or a case may hold.
	mask(f.masker, a.result)
	patch := a.result.Patch
	err = f.bring(&a.result.Patch, f.masker.Text)
	a.result.Masked = a.result.Masked || a.result.Patch != patch
	for i := range a.result.Attempts {
		err = errors.Join(err, f.bring(&a.result.Attempts[i].Transcript, f.masker.JSON))
	}
	return err
}

// bring copies an object into the run, unless it is there, and masks each line.
func (f *follower) bring(object *manifest.Digest, masked func(string) string) error {
	if *object == "" {
		return nil
	} else if content, err := f.store.Open(*object); err == nil {
		return content.Close()
	}
	content, err := f.shared.Open(*object)
	if err != nil {
		return err
	}
	defer content.Close()
	*object, err = fleet.PutWritten(f.store, func(w io.Writer) error {
		for lines := bufio.NewReader(content); ; {
			line, err := lines.ReadString('\n')
			if _, failed := io.WriteString(w, masked(line)); failed != nil || errors.Is(err, io.EOF) {
				return failed
			} else if err != nil {
				return err
			}
		}
	})
	return err
}

func (f *follower) write(ctx context.Context, a arrival) (err error) {
	switch a.Kind {
	case fleet.Started:
		err = f.journal.Start(a.Ordinal, f.masker.Text(a.task.Trial.ID), a.At)
	case fleet.Recorded:
		if err = f.keepDirectory(a); err == nil {
			f.replay(a)
			err = f.journal.Record(a.Ordinal, a.task.Digests, a.result)
		}
	case fleet.Unfinished:
		a.result = f.unfinished(a.task, a.result, a.Reason)
		err = f.journal.Record(a.Ordinal, a.task.Digests, a.result)
	case fleet.Closed:
		if a.Final = true; a.Reason.Kind != "" { // its last step had no result of its own
			a.result = f.unfinished(a.task, a.result, a.Reason)
		}
	case fleet.Paused:
		f.tellPause(ctx, *a.Pause)
		err = f.journal.Pause(*a.Pause)
	case fleet.Halted, fleet.Warned:
		logNotice(ctx, a.Kind == fleet.Halted, f.orders.Labels[a.Arm%len(f.orders.Labels)], a.Reason)
	}
	if a.Final && err == nil {
		f.tell(a.result)
	}
	return err
}

// keepDirectory brings over the one that a worker has kept, or lets go of one that is no longer wanted.
func (f *follower) keepDirectory(a arrival) error {
	dir := filepath.Join(f.runDir, keptName(a.task.Trial))
	if _, err := os.Lstat(dir); err == nil && (a.Kept != "" || a.result.Workspace == "") {
		if err := reaper.RemoveAll(dir); err != nil {
			return err
		}
	}
	if a.Kept == "" {
		return nil
	}
	return fleet.Unpack(f.shared, a.Kept, dir, workspace.WithLinks)
}

// replay tells the events of an attempt once it has ended, since none come sooner.
func (f *follower) replay(a arrival) {
	if f.OnEvent == nil || a.Arm >= f.orders.Arms {
		return
	}
	for step, err := range manifest.Transcript(f.store, a.result) {
		if err == nil {
			f.OnEvent(Event{step.Event, a.result.ID, step.AtMS})
		}
	}
}
