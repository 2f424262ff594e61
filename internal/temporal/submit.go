package temporal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
)

const (
	// workersPatience is for workers that were started together with the run.
	workersPatience = 10 * time.Second
	queryPeriod     = 300 * time.Millisecond
	callTimeout     = 15 * time.Second
	// quietFor is how long Temporal or the workers may be out of reach before that is said, and said again.
	quietFor = time.Minute
)

// Survey implements [fleet.Fleet].
func (c *Client) Survey(ctx context.Context, outline manifest.Digest) ([]fleet.Crew, error) {
	noWorker := fmt.Errorf("no worker is there; start one with agentbatch-temporal worker, on the same store, namespace and task queue (%s)", c.where)
	for began := time.Now(); ; time.Sleep(queryPeriod) {
		if crews, err := c.roster(ctx); err != nil {
			return nil, err
		} else if len(crews) > 0 {
			break
		} else if time.Since(began) > workersPatience {
			return nil, noWorker
		}
	}
	if err := c.readStoreID(ctx); err != nil {
		return nil, err
	}
	zerolog.Ctx(ctx).Info().Msg("asking the workers")
	run, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: c.queue(), WorkflowExecutionTimeout: inspectTimeout + time.Minute}, surveyWorkflow, outline)
	var crews packed[[]fleet.Crew]
	if err == nil {
		// Only a worker can answer a query, and the cards may be of some that were killed.
		if c.call(ctx, func(ctx context.Context) error {
			_, err := c.temporal.QueryWorkflow(ctx, run.GetID(), "", client.QueryTypeStackTrace)
			return err
		}) != nil {
			return nil, noWorker
		}
		err = run.Get(ctx, &crews)
	}
	switch {
	case temporal.IsTimeoutError(err), err == nil && len(crews.value) == 0:
		return nil, noWorker
	case err != nil:
		return nil, fmt.Errorf("%s: %w", c.where, err)
	}
	return crews.value, nil
}

// Start implements [fleet.Fleet].
func (c *Client) Start(ctx context.Context, id string, work fleet.Work) error {
	input := packed[progress]{progress{Work: work, LostAfter: c.lostAfter}}
	if text, err := input.MarshalJSON(); err != nil || len(text) > maxPayload {
		return errors.Join(err, errors.New("this run's schedule is too large for Temporal; split it with --shard"))
	}
	// An answer that is lost on the way must not be taken for a run that has not begun.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	_, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: c.queue(), WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}, runWorkflow, input)
	if err != nil {
		_ = c.call(ctx, func(ctx context.Context) error { return c.temporal.CancelWorkflow(ctx, id, "") })
		return fmt.Errorf("%s: %w", c.where, err)
	}
	zerolog.Ctx(ctx).Info().Str("workflow", id).Msg("submitted")
	return nil
}

// call makes one call, whether or not ctx is done.
func (c *Client) call(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	return call(ctx)
}

type ending struct {
	progress
	err error
}

// Follow implements [fleet.Fleet]. It outlasts a server, and workers, that come and go.
func (c *Client) Follow(ctx context.Context, id string, take func([]fleet.Entry) error) (fleet.Work, error) {
	waiting, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	ended := make(chan ending, 1)
	go func() { ended <- c.await(waiting, id) }()
	news := make(chan logPart)
	go c.poll(waiting, id, news)

	reader := logReader{store: c.store, take: take}
	for stopping := ctx.Done(); ; {
		select {
		case <-stopping:
			if stopping = nil; errors.Is(context.Cause(ctx), fleet.ErrLeaving) {
				return fleet.Work{}, fleet.ErrLeaving
			}
			go c.cancel(waiting, id)
		case part := <-news:
			if err := reader.read(part); err != nil {
				return fleet.Work{}, err
			}
		case end := <-ended:
			if end.err != nil {
				return fleet.Work{}, end.err
			}
			return end.Work, reader.read(end.Log)
		}
	}
}

// await returns only when the workflow has ended, or ctx has.
func (c *Client) await(ctx context.Context, id string) ending {
	for {
		var result packed[progress]
		err := c.temporal.GetWorkflow(ctx, id, "").Get(ctx, &result)
		_, unknown := errors.AsType[*serviceerror.NotFound](err)
		_, failed := errors.AsType[*temporal.WorkflowExecutionError](err)
		switch {
		case unknown, failed: // as when it has been terminated
			return ending{err: fmt.Errorf("%w to %s: %w", fleet.ErrUnknown, c.where, err)}
		case err == nil, ctx.Err() != nil:
			return ending{result.value, err}
		}
		time.Sleep(time.Second)
	}
}

// poll sends each new part of the log.
func (c *Client) poll(ctx context.Context, id string, news chan<- logPart) {
	for next, heard := 0, time.Now(); ctx.Err() == nil; {
		var part logPart
		err := c.call(ctx, func(ctx context.Context) error {
			answer, err := c.temporal.QueryWorkflow(ctx, id, "", logQuery, next)
			if err != nil {
				return err
			}
			return answer.Get(&part)
		})
		if err == nil {
			next, heard = part.end(), time.Now()
			select {
			case news <- part:
			case <-ctx.Done():
			}
		} else if time.Since(heard) > quietFor && ctx.Err() == nil {
			heard = time.Now()
			zerolog.Ctx(ctx).Warn().Err(err).Msg("waiting for Temporal, or for a worker")
		}
		if len(part.Tail) < maxPart {
			time.Sleep(queryPeriod)
		}
	}
}

func (c *Client) cancel(ctx context.Context, id string) {
	for ctx.Err() == nil && c.call(ctx, func(ctx context.Context) error { return c.temporal.CancelWorkflow(ctx, id, "") }) != nil {
		time.Sleep(time.Second)
	}
}
