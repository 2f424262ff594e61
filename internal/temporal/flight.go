package temporal

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	// maxLosses is how many workers one step may lose.
	maxLosses = 3
	// maxQueued is how long a step waits for its crew, before the scheduler has it back.
	maxQueued = 30 * time.Second
	// unbounded is for a step, whose own timeouts bound it.
	unbounded = 365 * 24 * time.Hour
)

var lostTooOften = scheduler.Reason{Kind: providers.KindExit, Message: fmt.Sprintf("its worker was lost %d times", maxLosses)}

// flight is a step that is under way.
type flight struct {
	Trial  scheduler.Trial
	Serial int
	// Relay is the workflow that waits for it, if this one does not.
	Relay string
}

// errand is a step, with whom to tell of it.
type errand struct {
	Step fleet.Step
	// Conductor is the id of the run's workflow. Listens says that it wants to know when the model first answers.
	Conductor string
	Serial    int
	Listens   bool `json:",omitempty"`

	Queue     string
	LostAfter time.Duration
}

// news is what becomes of an errand.
type news struct {
	Ordinal, Serial int
	Kind            scheduler.EventKind
	Report          fleet.Report
	// Lost says that a step which is returned had lost a worker.
	Lost bool `json:",omitempty"`
}

// begin has a worker take a trial's next step.
//
// An activity is lost when its workflow continues as new, and to wait for a slow one would leave all the other workers idle.
// So once the history is long, each new step is waited for by a workflow of its own, which signals whichever run is then ours.
func (c *conductor) begin(trial scheduler.Trial) {
	info := workflow.GetInfo(c.ctx)
	if c.renewing || c.isOld() && (c.direct == 0 || info.GetCurrentHistoryLength() > fullHistory) {
		c.Held = append(c.Held, trial)
		return
	}
	c.Serial++
	f := flight{Trial: trial, Serial: c.Serial}
	e := errand{
		Step:      fleet.Step{Outline: c.Outline, Trials: c.Trials, Ordinal: trial.Ordinal, Arm: trial.Arm, Last: c.Last[trial.Ordinal], Again: c.Losses[trial.Ordinal] > 0},
		Conductor: info.WorkflowExecution.ID, Serial: f.Serial, Listens: c.Schedule.Listens(trial),
		Queue: stepsQueue(info.TaskQueueName, c.Schedule.RouteOf(trial).Place), LostAfter: c.LostAfter,
	}
	if c.isOld() {
		f.Relay = fmt.Sprint(e.Conductor, "/", f.Serial)
	}
	c.Flights[trial.Ordinal] = f
	c.note(fleet.Entry{Kind: fleet.Started, Ordinal: trial.Ordinal, At: workflow.Now(c.ctx)})

	if f.Relay == "" {
		c.direct++
		workflow.Go(c.stoppable, func(ctx workflow.Context) {
			told := run(ctx, e)
			c.direct--
			c.hear(told)
		})
		return
	}
	c.starting++
	workflow.Go(c.ctx, func(ctx workflow.Context) {
		ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: f.Relay, ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON})
		err := workflow.ExecuteChildWorkflow(ctx, relayWorkflow, e).GetChildWorkflowExecution().Get(ctx, nil)
		if c.starting--; err != nil {
			c.hear(news{Ordinal: trial.Ordinal, Serial: f.Serial, Kind: scheduler.Returned})
		} else if c.stoppable.Err() != nil {
			c.cancelRelay(f)
		}
	})
}

func (c *conductor) cancelRelay(f flight) {
	if f.Relay != "" {
		workflow.RequestCancelExternalWorkflow(c.ctx, f.Relay, "") // it may have ended
	}
}

// hear passes over news of a flight that has ended, which a worker that was given up may still send.
func (c *conductor) hear(told news) {
	f, flying := c.Flights[told.Ordinal]
	if !flying || f.Serial != told.Serial {
		return
	}
	if c.stoppable.Err() != nil { // its own goroutine may not have had its turn yet
		c.step(scheduler.Event{Kind: scheduler.Cancelled})
	}
	if told.Kind != scheduler.Heard {
		delete(c.Flights, told.Ordinal)
	}
	if told.Lost {
		if c.Losses[told.Ordinal]++; c.Losses[told.Ordinal] == maxLosses {
			told.Kind, told.Report.Outcome.Reason = scheduler.Ended, lostTooOften
		}
	}
	if report := told.Report; told.Kind == scheduler.Ended {
		delete(c.Losses, told.Ordinal)
		entry := fleet.Entry{Kind: fleet.Recorded, Ordinal: told.Ordinal, Arm: f.Trial.Arm, Result: report.Result, Kept: report.Kept}
		if delete(c.Unfinished, told.Ordinal); report.Result == "" {
			entry.Kind, entry.Result, entry.Reason = fleet.Unfinished, c.Last[told.Ordinal], manifest.Reason(report.Outcome.Reason)
			c.Unfinished[told.Ordinal] = entry.Reason
		}
		c.Last[told.Ordinal], c.landing = entry.Result, &landing{told.Ordinal, len(c.Log.Tail)}
		c.note(entry)
	}
	c.step(scheduler.Event{Kind: told.Kind, Trial: f.Trial, Outcome: told.Report.Outcome})
	c.landing = nil
}

// run waits for an errand's activity. That fails, and Temporal tries it again, only if its worker is lost.
func run(ctx workflow.Context, e errand) news {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: e.Queue, ScheduleToStartTimeout: maxQueued, StartToCloseTimeout: unbounded, HeartbeatTimeout: e.LostAfter,
		WaitForCancellation: true, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: maxLosses},
	})
	told := news{Ordinal: e.Step.Ordinal, Serial: e.Serial, Kind: scheduler.Ended}
	err := workflow.ExecuteActivity(ctx, stepActivity, e).Get(ctx, &told.Report)
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		told.Kind = scheduler.Returned
	case timedOut && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START:
		told.Kind, told.Lost = scheduler.Returned, timeout.Unwrap() != nil // which is the failure of an earlier try
	default:
		told.Report.Outcome.Reason = lostTooOften
	}
	return told
}

func relay(ctx workflow.Context, e errand) error {
	told := run(ctx, e)
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return workflow.SignalExternalWorkflow(ctx, e.Conductor, "", newsSignal, told).Get(ctx, nil)
}
