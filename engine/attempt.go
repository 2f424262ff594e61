package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// bench is all that an attempt needs besides its trial.
type bench struct {
	*agents
	Options
	root workspace.Root
	// store is nil where no transcript is kept.
	store   manifest.Store
	telling sync.Mutex
}

func newBench(ctx context.Context, s *suite.Suite, options Options) (*bench, error) {
	agents, err := bind(ctx, s, options.environ())
	if err != nil {
		return nil, &SetupError{err}
	}
	return &bench{agents: agents, Options: options}, nil
}

func (b *bench) close(ctx context.Context) {
	if err := b.root.Close(); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not remove temporary files")
	}
}

// attempt runs a trial once and grades its answer. heard is called whenever the model shows that it is answering.
func (b *bench) attempt(ctx context.Context, trial suite.Trial, heard func()) *manifest.Result {
	arm, result, request := b.byArm[armKey{trial.Job, trial.Provider}], newResult(trial), trial.Request
	if !arm.Capabilities.InProcess {
		space, err := b.root.Open(request.Dir)
		if err != nil {
			return conclude(result, &manifest.Reason{Kind: providers.KindSetup, Message: err.Error()})
		}
		defer space.Close()
		request.Dir, request.Scratch, request.Shared = space.Dir, space.Scratch, space.Shared
	}

	log := b.newEventLog(trial, arm.Capabilities.Streams || request.MayGoOn())
	request.MCPServers, request.Approve = arm.servers, b.approver(trial)
	request.OnEvent = func(event providers.Event) {
		if log.add(event); event.FromModel() {
			heard()
		}
	}
	started := time.Now().UTC()
	answer, err := arm.Call(ctx, request)
	transcript, unsaved := log.close()
	if unsaved != nil {
		answer.Warn("the transcript is not whole: " + unsaved.Error())
	}

	result.Attempts = append(result.Attempts, manifest.Attempt{
		StartedAt: started, ExitCode: answer.Exit.Code, StderrTail: answer.Exit.StderrTail, Transcript: transcript,
	})
	fill(result, answer, arm.Capabilities.Streams)
	if failure, failed := errors.AsType[*providers.Error](err); failed {
		return conclude(result, &manifest.Reason{Kind: failure.Kind, Message: failure.Message})
	}
	return conclude(result, nil)
}

func fill(result *manifest.Result, answer providers.Result, seesTools bool) {
	result.DurationMS, result.CostUSD = new(answer.Elapsed.Milliseconds()), answer.CostUSD
	result.Usage, result.UsageByModel = answer.Usage, answer.UsageByModel
	result.Model, result.SessionID = manifest.Known(answer.Model), manifest.Known(answer.SessionID)
	result.SchemaMode, result.JSON, result.Repairs, result.Warnings = answer.SchemaMode, answer.JSON, answer.Repairs, answer.Warnings
	if answer.Answered {
		result.Text = &answer.Text
	}
	if !seesTools && len(answer.ToolCalls) == 0 {
		return
	}
	only := func(keep func(providers.ToolCall) bool) []providers.ToolCall {
		return slices.DeleteFunc(append([]providers.ToolCall{}, answer.ToolCalls...), func(call providers.ToolCall) bool { return !keep(call) })
	}
	result.ToolCalls = only(func(providers.ToolCall) bool { return true })
	result.Denials = only(func(call providers.ToolCall) bool { return call.Status == providers.CallDenied })
	result.SubagentCalls = only(func(call providers.ToolCall) bool { return call.Subagent })
}

func (b *bench) approver(trial suite.Trial) providers.Approver {
	if b.Approve == nil {
		return nil
	}
	return func(ctx context.Context, permission providers.Permission) providers.Decision {
		permission.Input = maskJSON(b.masker, permission.Input)
		return b.Approve(ctx, Question{Trial: b.masker.Text(trial.ID), CLI: trial.Agent.Use, Permission: permission})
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
	result.Vars, result.JSON = maskJSON(masker, result.Vars), maskJSON(masker, result.JSON)
	for _, calls := range [][]providers.ToolCall{result.ToolCalls, result.Denials, result.SubagentCalls} {
		for i := range calls {
			calls[i].Tool, calls[i].Input = masker.Text(calls[i].Tool), maskJSON(masker, calls[i].Input)
		}
	}
}

func maskJSON(masker secret.Masker, value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return nil
	}
	return json.RawMessage(masker.JSON(string(value)))
}
