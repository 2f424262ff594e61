package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/schema"
)

// attempt runs a trial once and grades its answer.
func attempt(ctx context.Context, agent *boundAgent, root *workspace.Root, trial suite.Trial, emit func(providers.Event)) *manifest.Result {
	result, request := newResult(trial), trial.Request
	if !agent.can.InProcess {
		space, err := root.Open(request.Dir)
		if err != nil {
			return conclude(result, &manifest.Reason{Kind: providers.KindSetup, Message: err.Error()})
		}
		defer space.Close()
		request.Dir, request.Scratch, request.Shared = space.Dir, space.Scratch, space.Shared
	}

	started := time.Now().UTC()
	answer, err := providers.Call(ctx, agent.can, agent, request, emit)
	result.Attempts = append(result.Attempts, manifest.Attempt{StartedAt: started, ExitCode: answer.Exit.Code, StderrTail: answer.Exit.StderrTail})
	result.DurationMS, result.Usage, result.CostUSD = new(answer.Elapsed.Milliseconds()), answer.Usage, answer.CostUSD
	result.Model, result.SessionID = manifest.Known(answer.Model), manifest.Known(answer.SessionID)
	result.SchemaMode, result.Warnings = answer.SchemaMode, answer.Warnings
	if failure, failed := errors.AsType[*providers.Error](err); failed {
		return conclude(result, &manifest.Reason{Kind: failure.Kind, Message: failure.Message})
	}
	result.Text = &answer.Text
	return conclude(result, grade(result, request.Schema))
}

func grade(result *manifest.Result, against *schema.Schema) *manifest.Reason {
	if against == nil {
		return nil
	}
	var err error
	switch result.JSON, err = against.Check(*result.Text); {
	case err == nil:
		return nil
	case errors.Is(err, schema.ErrValidator):
		return &manifest.Reason{Kind: manifest.KindCheckError, Message: err.Error()}
	default:
		return &manifest.Reason{Kind: providers.KindSchema, Message: err.Error()}
	}
}

func newResult(trial suite.Trial) *manifest.Result {
	return &manifest.Result{
		ID: trial.ID, Job: trial.Job, Case: trial.Case, Provider: trial.Provider, Repeat: trial.Repeat,
		Vars: trial.Vars, Prompt: trial.Request.Prompt, RequestedModel: manifest.Known(trial.Request.Model.String()),
		Attempts: []manifest.Attempt{},
	}
}

func conclude(result *manifest.Result, reason *manifest.Reason) *manifest.Result {
	result.Reason, result.Status = reason, reason.Status()
	return result
}

// mask comes after grading, which sees the answer as it is.
func mask(masker secret.Masker, result *manifest.Result) {
	texts := []*string{&result.ID, &result.Case, &result.Prompt, result.Text, result.Model, result.SessionID}
	if result.Reason != nil {
		texts = append(texts, &result.Reason.Message)
	}
	for i := range result.Warnings {
		texts = append(texts, &result.Warnings[i])
	}
	for i := range result.Attempts {
		texts = append(texts, &result.Attempts[i].StderrTail)
	}
	for _, text := range texts {
		if text != nil {
			*text = masker.Text(*text)
		}
	}
	for _, value := range []*json.RawMessage{&result.Vars, &result.JSON} {
		if *value != nil {
			*value = json.RawMessage(masker.JSON(string(*value)))
		}
	}
}
