package engine

import (
	"cmp"
	"context"
	"regexp"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/isolation"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
)

var (
	// A preview can afford to mask more than a stored answer can.
	sensitiveName = regexp.MustCompile(`(?i)key|token|secret|passw|credential`)
	urlPassword   = regexp.MustCompile(`(://[^/:@\s]*:)[^/@\s]+@`)
)

// Preview is what a run would do for one arm's first trial, with secrets masked.
type Preview struct {
	Arm *suite.Arm
	// Command has no inherited environment, only the changes to it. Paths under /TMP stand for temporary ones.
	Command  providers.Command
	Files    []string
	Prompt   string
	Delivery providers.Delivery
	Billing  providers.Billing
	// Kept counts the trials that it would not run: another shard's, and those that a resumed run has.
	Kept int
	// Problem is why the arm could not run on this machine.
	Problem error
}

// DryRun plans each arm without running it. It only asks each CLI about itself.
func DryRun(ctx context.Context, s *suite.Suite, options Options) []Preview {
	b, unasked := cast(ctx, s, options)
	bound := b.agents
	_, noBaseline := readBaseline(options, s, b.masker)
	var previews []Preview
	for _, arm := range s.Arms() {
		if !arm.Chosen() {
			continue
		}
		unpinned, first := b.pin(ctx, arm), b.task(arm.Ordinal(0, 0))
		agent, request := bound.of(first.Trial), first.Trial.Request
		request.Isolation = b.isolationOf(first)
		preview := Preview{Arm: arm, Prompt: bound.masker.Text(request.Prompt), Problem: cmp.Or(unasked, bound.problemOf(arm), unpinned, noBaseline)}
		preview.Billing = providers.Billing(*cmp.Or(agent.program.Billing, new("")))
		if agent.Client != nil {
			plan, delivery, err := agent.Plan(request)
			if preview.Delivery, preview.Command = delivery, maskCommand(ctx, bound.masker, plan.Command); err != nil {
				preview.Problem = cmp.Or(preview.Problem, err)
			}
			for _, file := range plan.Files {
				if file.Content != "" || file.LinkTo != "" || file.CopyOf != "" {
					preview.Files = append(preview.Files, file.Path)
				}
			}
		}
		for i := 0; (options.Resume != nil || s.Shard.Count > 0) && i < arm.Len(); i++ {
			if fate, _ := cmp.Or(options.Resume, noPast()).fateOf(b.task(arm.Ordinal(i/arm.Repeat, i%arm.Repeat)).Trial, b.bench); fate != toRun {
				preview.Kept++
			}
		}
		previews = append(previews, preview)
	}
	return previews
}

func maskCommand(ctx context.Context, masker secret.Masker, command providers.Command) providers.Command {
	masked := providers.Command{Dir: command.Dir, Env: providers.Env{Unset: command.Env.Unset, Set: map[string]string{}}}
	for _, word := range isolation.Wrap(ctx, command).Argv {
		masked.Argv = append(masked.Argv, masker.Text(word))
	}
	for name, value := range command.Env.Set {
		if sensitiveName.MatchString(name) {
			value = secret.Mask
		}
		masked.Env.Set[name] = urlPassword.ReplaceAllString(masker.Text(value), "${1}"+secret.Mask+"@")
	}
	return masked
}
