package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

// A heartbeat is also how a step learns that its run has been stopped.
const shortestBeat, longestBeat = time.Second, 5 * time.Second

var errGivenUp = errors.New("the step has gone to another worker")

// server has the activities.
type server struct {
	*Client
	worker fleet.Worker
	name   string
	// alive ends when the steps under way are to be handed back.
	alive context.Context
}

// Serve implements [cli.Connection].
func (c *Client) Serve(ctx, accepting context.Context, steps fleet.Worker, offer fleet.Offer) error {
	c.nameStore(ctx, strings.ToLower(rand.Text()[:8]))
	if err := c.readStoreID(ctx); err != nil {
		return err
	}
	s := &server{c, steps, offer.Name, ctx}
	accepting, fail := context.WithCancelCause(accepting)
	defer fail(nil)
	options := worker.Options{Identity: offer.Name, WorkerStopTimeout: unbounded, OnFatalError: fail, DisableWorkflowWorker: true}
	questions := worker.New(c.temporal, questionsQueue(c.queue(), offer.Crew), options)
	questions.RegisterActivityWithOptions(steps.Inspect, activity.RegisterOptions{Name: inspectActivity})

	options.MaxConcurrentActivityExecutionSize, options.MaxConcurrentActivityTaskPollers = offer.Slots, min(offer.Slots, 8)
	taker := worker.New(c.temporal, stepsQueue(c.queue(), offer.Crew), options)
	taker.RegisterActivityWithOptions(s.step, activity.RegisterOptions{Name: stepActivity})

	conductor := worker.New(c.temporal, c.queue(), worker.Options{
		Identity: offer.Name, OnFatalError: options.OnFatalError, LocalActivityWorkerOnly: true, DeadlockDetectionTimeout: time.Minute, WorkerStopTimeout: callTimeout,
	})
	conductor.RegisterWorkflowWithOptions(conduct, workflow.RegisterOptions{Name: runWorkflow})
	conductor.RegisterWorkflowWithOptions(relay, workflow.RegisterOptions{Name: relayWorkflow})
	conductor.RegisterWorkflowWithOptions(survey, workflow.RegisterOptions{Name: surveyWorkflow})
	conductor.RegisterActivityWithOptions(c.roster, activity.RegisterOptions{Name: rosterActivity})
	conductor.RegisterActivityWithOptions(s.savePage, activity.RegisterOptions{Name: savePageActivity})

	for _, w := range []worker.Worker{conductor, questions, taker} {
		if err := w.Start(); err != nil {
			return fmt.Errorf("%s: %w", c.where, err)
		}
		defer w.Stop()
	}
	err := c.announce(accepting, offer, func() {
		zerolog.Ctx(ctx).Info().Str("name", offer.Name).Int("slots", offer.Slots).Str("task_queue", stepsQueue(c.queue(), offer.Crew)).Msg("ready")
	})
	if cause := context.Cause(accepting); !errors.Is(cause, context.Canceled) {
		return cmp.Or(err, cause)
	}
	return err
}

func (s *server) savePage(entries []fleet.Entry) (manifest.Digest, error) {
	return fleet.Put(s.store, entries)
}

// step returns an error only to have another worker take the step. Whatever else goes wrong is for the scheduler.
func (s *server) step(ctx context.Context, e errand) (report fleet.Report, err error) {
	if activity.GetHeartbeatDetails(ctx, &report) == nil && report.Result != "" { // it was done, and only the word of that was lost
		return report, nil
	}
	info := activity.GetInfo(ctx)
	e.Step.Again = e.Step.Again || info.Attempt > 1
	working, stop := context.WithCancelCause(s.alive)
	defer stop(nil)
	done := make(chan struct{})
	var beating sync.WaitGroup
	beaten := false
	beating.Go(func() { beaten = s.beat(info, done, stop) })

	report, err = s.worker.Step(working, e.Step, func() {
		if e.Listens {
			go s.call(ctx, func(ctx context.Context) error { //nolint:errcheck // the step's end says as much
				return s.temporal.SignalWorkflow(ctx, e.Conductor, "", newsSignal, news{Ordinal: e.Step.Ordinal, Serial: e.Serial, Kind: scheduler.Heard})
			})
		}
	})
	close(done)
	beating.Wait()
	cutShort := err != nil || report.Outcome.Kind == providers.KindCancelled || report.Outcome.Kind == providers.KindCheckError
	if cutShort && (s.alive.Err() != nil || errors.Is(context.Cause(working), errGivenUp)) {
		return fleet.Report{}, errGivenUp
	}
	if err != nil {
		report.Result, report.Outcome.Judge = "", nil
		report.Outcome.Reason = scheduler.Reason{Kind: providers.KindSetup, Message: terminal.Shorten(fmt.Sprintf("worker %s: %v", s.name, err), fleet.MaxMessage)}
	}
	zerolog.Ctx(s.alive).Debug().Str("workflow", e.Conductor).Int("ordinal", e.Step.Ordinal).Str("kind", string(report.Outcome.Kind)).Msg("step ended")
	// What has taken long is held until Temporal has it, since the SDK gives up on reporting it after a short outage.
	for beaten && s.alive.Err() == nil && isOutage(s.heartbeat(info, report)) {
		time.Sleep(shortestBeat)
	}
	return report, nil
}

// beat sends heartbeats until done, and reports whether it came to that. The SDK's own would end the agent at the first that fails.
func (s *server) beat(info activity.Info, done <-chan struct{}, stop context.CancelCauseFunc) (beaten bool) {
	for ticks := time.Tick(min(max(info.HeartbeatTimeout/10, shortestBeat), longestBeat)); ; beaten = true {
		select {
		case <-done:
			return beaten
		case <-ticks:
		}
		if err := s.heartbeat(info, fleet.Report{}); temporal.IsCanceledError(err) {
			stop(err)
		} else if err != nil && !isOutage(err) {
			stop(errGivenUp)
		}
	}
}

func (s *server) heartbeat(info activity.Info, report fleet.Report) error {
	return s.call(s.alive, func(ctx context.Context) error {
		return s.temporal.RecordActivityHeartbeat(ctx, info.TaskToken, report)
	})
}

// isOutage tells an error that may pass from Temporal's word that the activity is no longer ours.
func isOutage(err error) bool {
	_, gone := errors.AsType[*serviceerror.NotFound](err)
	return err != nil && !gone && !temporal.IsCanceledError(err)
}
