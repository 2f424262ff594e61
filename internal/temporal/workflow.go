package temporal

import (
	"maps"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/scheduler"
)

// The names that Temporal shows.
const (
	runWorkflow      = "agentbatch.run"
	relayWorkflow    = "agentbatch.relay"
	surveyWorkflow   = "agentbatch.survey"
	stepActivity     = "agentbatch.step"
	inspectActivity  = "agentbatch.inspect"
	rosterActivity   = "agentbatch.roster"
	savePageActivity = "agentbatch.savePage"
	logQuery         = "log"
	newsSignal       = "news"
)

const (
	// A workflow continues as new once its history is this long, or the server suggests it. At the second length it starts nothing until it can.
	longHistory, fullHistory = 10_000, 30_000
	rosterPeriod             = 10 * time.Second
)

// progress is all that one run of the workflow passes to the next.
type progress struct {
	fleet.Work
	LostAfter time.Duration
	Log       logPart
	// Flights are the steps under way, by ordinal. Held are the trials that were admitted when none could be begun.
	Flights map[int]flight
	Held    []scheduler.Trial
	// Unfinished has the reason of each trial whose last step had no result.
	Unfinished map[int]manifest.Reason
	// Losses counts the crews that a step has outlived.
	Losses map[int]int
	// Serial numbers the flights.
	Serial int
}

// conductor carries out the scheduler's actions. Its goroutines take turns, as all in a workflow do.
type conductor struct {
	progress
	// ctx outlives a request to cancel, and stoppable does not.
	ctx, stoppable workflow.Context
	// direct counts its own activities, and starting the relays that have not begun. Both would be lost if it continued as new.
	direct, starting int
	renewing         bool
	wakeAt           time.Time
	// landing is set while the end of a step is being dealt with, when nobody can have read its entry yet.
	landing *landing
}

type landing struct{ Ordinal, entry int }

func conduct(stoppable workflow.Context, input packed[progress]) (packed[progress], error) {
	ctx, _ := workflow.NewDisconnectedContext(stoppable)
	c := &conductor{progress: input.value, ctx: ctx, stoppable: stoppable}
	c.Last, c.Flights, c.Unfinished, c.Losses = orEmpty(c.Last), orEmpty(c.Flights), orEmpty(c.Unfinished), orEmpty(c.Losses)
	if err := workflow.SetQueryHandler(ctx, logQuery, func(next int) (logPart, error) { return c.Log.from(next), nil }); err != nil {
		return input, err
	}
	inbox := workflow.GetSignalChannel(ctx, newsSignal)
	workflow.Go(ctx, func(ctx workflow.Context) {
		for told := (news{}); inbox.Receive(ctx, &told); told = (news{}) {
			c.hear(told)
		}
	})
	workflow.Go(ctx, func(ctx workflow.Context) {
		stoppable.Done().Receive(ctx, nil)
		c.stop()
	})
	workflow.Go(ctx, c.watchRoster)
	held := c.Held
	c.Held = nil
	for _, trial := range held {
		c.begin(trial)
	}
	c.step(scheduler.Event{Kind: scheduler.Woke})

	_ = workflow.Await(ctx, func() bool { return c.Schedule.Done() || c.isOld() && c.direct == 0 })
	c.renewing = true
	if err := c.savePage(); err != nil {
		return input, err
	}
	// A request to cancel is not passed on to the next run, so it has to have been acted on.
	_ = workflow.Await(ctx, func() bool {
		return inbox.Len() == 0 && c.starting == 0 && (stoppable.Err() == nil || c.Schedule.Done())
	})
	if c.Schedule.Done() {
		return packed[progress]{c.progress}, nil
	}
	return input, workflow.NewContinueAsNewError(ctx, runWorkflow, packed[progress]{c.progress})
}

func orEmpty[V any](m map[int]V) map[int]V {
	if m == nil {
		return map[int]V{}
	}
	return m
}

func (c *conductor) isOld() bool {
	info := workflow.GetInfo(c.ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > longHistory
}

// savePage moves the log to the store. A local activity's input is not part of the history.
func (c *conductor) savePage() error {
	page := logPage{First: c.Log.First, Count: len(c.Log.Tail)}
	ctx := workflow.WithLocalActivityOptions(c.ctx, workflow.LocalActivityOptions{StartToCloseTimeout: 3 * storePatience})
	if err := workflow.ExecuteLocalActivity(ctx, savePageActivity, slices.Clone(c.Log.Tail)).Get(ctx, &page.Digest); err != nil {
		return err
	}
	c.Log = logPart{append(c.Log.Pages, page), page.First + page.Count, c.Log.Tail[page.Count:]}
	return nil
}

func (c *conductor) note(entry fleet.Entry) { c.Log.Tail = append(c.Log.Tail, entry) }

func (c *conductor) step(event scheduler.Event) {
	now := workflow.Now(c.ctx)
	for _, action := range slices.Clone(c.Schedule.Step(now, event)) {
		switch trial, reason := action.Trial, manifest.Reason(action.Reason); action.Kind {
		case scheduler.Start:
			c.begin(trial)
		case scheduler.Close:
			c.close(trial.Ordinal)
		case scheduler.Pause:
			c.note(fleet.Entry{Kind: fleet.Paused, Pause: new(fleet.PauseOf(c.Schedule, action))})
		case scheduler.Halt:
			c.note(fleet.Entry{Kind: fleet.Halted, Arm: trial.Arm, Reason: reason})
		case scheduler.Warn:
			c.note(fleet.Entry{Kind: fleet.Warned, Arm: trial.Arm, Reason: reason})
		}
	}
	if at := c.Schedule.Wake(now); !at.IsZero() && (c.wakeAt.IsZero() || at.Before(c.wakeAt)) {
		c.wakeAt = at
		workflow.Go(c.ctx, func(ctx workflow.Context) {
			if _ = workflow.Sleep(ctx, at.Sub(now)); c.wakeAt.Equal(at) {
				c.wakeAt = time.Time{}
			}
			c.step(scheduler.Event{Kind: scheduler.Woke})
		})
	}
}

func (c *conductor) close(ordinal int) {
	if c.landing != nil && c.landing.Ordinal == ordinal {
		c.Log.Tail[c.landing.entry].Final = true
	} else {
		c.note(fleet.Entry{Kind: fleet.Closed, Ordinal: ordinal, Result: c.Last[ordinal], Reason: c.Unfinished[ordinal]})
	}
	delete(c.Last, ordinal)
	delete(c.Unfinished, ordinal)
}

// stop starts nothing more. The activities of this run end with its context, and those of the relays are asked to.
func (c *conductor) stop() {
	c.step(scheduler.Event{Kind: scheduler.Cancelled})
	for _, trial := range c.Held {
		c.step(scheduler.Event{Kind: scheduler.Returned, Trial: trial})
	}
	c.Held = nil
	for _, ordinal := range slices.Sorted(maps.Keys(c.Flights)) {
		c.cancelRelay(c.Flights[ordinal])
	}
}

// watchRoster enlists the crews that come, and tells the scheduler how much room each has.
func (c *conductor) watchRoster(ctx workflow.Context) {
	asking := map[string]bool{}
	for workflow.Sleep(ctx, rosterPeriod) == nil && !c.renewing {
		crews, err := listCrews(ctx)
		if err != nil {
			continue
		}
		for _, name := range c.Crews {
			c.Schedule.SetRoom(name, 0)
		}
		for _, crew := range crews {
			if slices.Contains(c.Crews, crew.Name) {
				c.Schedule.SetRoom(crew.Name, crew.Slots)
			} else if !asking[crew.Name] {
				asking[crew.Name] = true
				workflow.Go(ctx, func(ctx workflow.Context) {
					if inspect(ctx, crew, c.Outline).Get(ctx, &crew.Verdicts) == nil {
						c.Enlist(crew)
						c.step(scheduler.Event{Kind: scheduler.Woke})
					}
					asking[crew.Name] = false
				})
			}
		}
		c.step(scheduler.Event{Kind: scheduler.Surveyed})
	}
}
