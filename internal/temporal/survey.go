package temporal

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
)

const (
	// inspectPatience is how long a crew that may have just been killed is waited for.
	inspectPatience = 15 * time.Second
	inspectTimeout  = 3 * time.Minute
)

// A crew has a queue for steps, and one for questions, which a worker answers even when all its slots are taken.
func stepsQueue(base, crew string) string     { return base + "/" + crew }
func questionsQueue(base, crew string) string { return base + "/" + crew + "/questions" }

func listCrews(ctx workflow.Context) (crews []fleet.Crew, err error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{ScheduleToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 2}})
	err = workflow.ExecuteLocalActivity(ctx, rosterActivity).Get(ctx, &crews)
	return crews, err
}

func inspect(ctx workflow.Context, crew fleet.Crew, outline manifest.Digest) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              questionsQueue(workflow.GetInfo(ctx).TaskQueueName, crew.Name),
		ScheduleToStartTimeout: inspectPatience, StartToCloseTimeout: inspectTimeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	}), inspectActivity, outline)
}

// survey leaves out a crew that does not answer, and fails only if none does for a reason of its own.
func survey(ctx workflow.Context, outline manifest.Digest) (answered packed[[]fleet.Crew], failure error) {
	crews, err := listCrews(ctx)
	if err != nil {
		return answered, err
	}
	answers := make([]workflow.Future, len(crews))
	for i, crew := range crews {
		answers[i] = inspect(ctx, crew, outline)
	}
	for i, crew := range crews {
		if err := answers[i].Get(ctx, &crew.Verdicts); err == nil {
			answered.value = append(answered.value, crew)
		} else {
			failure = err
		}
	}
	if len(answered.value) > 0 {
		return answered, nil
	}
	return answered, failure
}
