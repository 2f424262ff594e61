package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentbatch/agentbatch/capture"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
	"github.com/agentbatch/agentbatch/providers/command"
)

// captureFlagsOfCall are the flags that mean to capture what they mean to call.
var captureFlagsOfCall = []string{
	"provider", "model", "policy", "cwd", "system-prompt", "system-prompt-file", "system-prompt-mode",
	"session", "inherit", "env", "env-remove", "options", "executable", "auth",
}

type captureFlags struct {
	callFlags
	script  capture.Script
	timeout time.Duration
}

func newCaptureCommand(p Process) *cobra.Command {
	f := captureFlags{callFlags: callFlags{call: suite.Call{Settings: map[string][]string{}}}}
	cmd := &cobra.Command{
		Use:   "capture [PROMPT] [-- ARG...]",
		Short: "Record a CLI's interactive interface as text and pictures",
		Long: `Start a CLI's interactive interface on a terminal of its own, drive it, and write
transcript.txt, events.json, frames.json, session.cast, snapshot.svg and recording.svg.

The steps --prompt, --wait, --type, --key, --resize, --pause and --steps are taken
in the order given, after PROMPT. The words after -- are more arguments for the
--provider or, without one, any program to record.

Exit codes: 0 the script reached its end, 1 it timed out, 2 bad input and nothing
ran, 3 the program ended too early or the agent's turn ended in an error,
129, 130 or 143 a signal stopped it.`,
		Example: `  agentbatch capture --provider claude "What does this project do?"
  agentbatch capture --provider codex --type /status --key enter --stop-marker Model
  agentbatch capture --wait '>>>' --prompt '6 * 7' --stop-marker 42 -- python3`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(refuseEmpty(cmd, "out", "prompt-after", "prompt-key", "stop-marker"), f.takeArgs(args, cmd.ArgsLenAtDash()), f.script.Check()); err != nil {
				return err
			}
			return f.record(cmd.Context(), p)
		},
	}
	f.declare(cmd.Flags())
	completeFlag(cmd, "provider", providerNames(func(can providers.Capabilities) bool { return !can.InProcess })...)
	return cmd
}

func (f *captureFlags) declare(flags *pflag.FlagSet) {
	ofCall := pflag.NewFlagSet("call", pflag.ContinueOnError)
	f.callFlags.declare(ofCall)
	flags.SortFlags = false
	flags.SetNormalizeFunc(ofCall.GetNormalizeFunc())
	for _, name := range captureFlagsOfCall {
		flags.AddFlag(ofCall.Lookup(name))
	}
	step := func(kind, help string) {
		flags.Func(kind, "step: "+help, func(value string) error {
			step, err := capture.ParseStep(kind, value)
			f.script.Steps = append(f.script.Steps, step)
			return err
		})
	}
	step("prompt", "paste this `text` and send it")
	step("wait", "wait until the screen shows this `text`")
	step("type", "type this `text`")
	step("key", "press a `key`, such as enter, up, esc or ctrl+c")
	step("resize", "resize the terminal to this `size`")
	step("pause", "wait for this `duration`")
	flags.Func("steps", "take the steps in this YAML `file`", func(path string) error {
		steps, err := capture.ReadSteps(path)
		f.script.Steps = append(f.script.Steps, steps...)
		return err
	})
	flags.StringVar(&f.script.PromptAfter, "prompt-after", "", "begin once the screen shows this `text` (default: when the CLI is ready)")
	flags.StringVar((*string)(&f.script.PromptKey), "prompt-key", "", "the `key` that sends a prompt (default enter)")
	flags.StringVar(&f.script.StopMarker, "stop-marker", "", "after the last step, end once the screen shows this `text`")
	flags.Func("size", fmt.Sprintf("the terminal's `size` (default %v)", capture.DefaultSize), into(&f.script.Size, capture.ParseSize))
	flags.Func("settle", fmt.Sprintf("the `duration` of quiet after which a screen counts as drawn (default %v)", capture.DefaultSettle), into(&f.script.Settle, capture.ParseDuration))
	flags.Func("timeout", fmt.Sprintf("the longest `duration` of it all (default %v)", capture.DefaultTimeout), into(&f.timeout, capture.ParseDuration))
	flags.StringVar(&f.out, "out", "", "write the files to this `directory` (default .agentbatch/captures/NAME-TIME)")
}

func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*target, err = parse(text)
		return err
	}
}

func (f *captureFlags) takeArgs(args []string, dash int) error {
	if dash < 0 {
		dash = len(args)
	}
	prompts, words, settings := args[:dash], args[dash:], f.call.Settings
	if len(prompts) > 1 {
		return errors.New("capture takes one prompt, in quotes; a program to record goes after --")
	} else if len(prompts) == 1 {
		f.script.Steps = slices.Insert(f.script.Steps, 0, capture.Step(capture.Prompt(prompts[0])))
	}
	settings["prompt"] = []string{"unused"} // a call needs one, and here prompts are steps

	anyProgram := command.Provider{}.Capabilities().Name
	if len(words) > 0 && len(settings["provider"]) == 0 {
		settings["provider"] = []string{anyProgram}
	}
	switch name, _, _ := strings.Cut(strings.Join(settings["provider"], ","), ":"); {
	case name == anyProgram && len(words) == 0:
		return errors.New("the program to record goes after --")
	case name == anyProgram:
		f.call.Command = words
	case name == providers.Auto && len(words) > 0:
		return errors.New("say which CLI the arguments are for with --provider")
	case len(words) > 0:
		settings["options"] = append(settings["options"], name+".args="+rawjson.Strings(words...))
	}
	return nil
}

func (f *captureFlags) record(ctx context.Context, p Process) error {
	resolver := suite.Resolver{Environ: append([]string{}, p.Environ...)}
	s, err := suite.LoadCall(f.call, suite.Options{Providers: builtin.Providers(), Environ: resolver.Environ})
	if err != nil {
		return err
	} else if len(s.Arms()) > 1 {
		return errors.New("capture takes one provider")
	}
	arm, request := s.Arms()[0], s.Trial(0).Request
	request.Prompt, request.Timeout, request.IdleTimeout, request.MaxOutput = "", f.timeout, 0, 0
	name, setup := arm.Provider.Capabilities().Name, resolver.Setup(arm.Agent)
	f.script.Secrets = slices.Concat(resolver.Secrets, secret.InEnvironment(p.Environ))

	captures := filepath.Join(".agentbatch", "captures")
	dir := cmp.Or(f.out, filepath.Join(captures, name+time.Now().UTC().Format("-20060102-150405.000")))
	if err := capture.CheckDir(dir); err != nil {
		return err
	}
	ctx, release := p.stopOnSignal(ctx)
	defer release()
	client, err := builtin.Open(ctx, name, setup)
	if err != nil {
		return errors.New(secret.NewMasker(f.script.Secrets).Text(err.Error()))
	}
	defer client.Close()
	_, missing := os.Stat(dir)
	if err := makeWritable(dir); err != nil { // before anything is paid for
		return err
	}
	if f.out == "" {
		_ = os.WriteFile(filepath.Join(captures, ".gitignore"), []byte("*\n"), 0o600) // transcripts are not for a repository
	}
	recording, failure := capture.Record(ctx, client, request, f.script)
	if recording == nil {
		if missing != nil {
			os.Remove(dir)
		}
		return failure
	}
	if err := recording.Save(dir); err != nil {
		return &exitError{exitIncomplete, errors.Join(failure, err)}
	}
	return concludeCapture(ctx, p, dir, recording, failure)
}

func makeWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "")
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", dir, err)
	}
	return os.Remove(probe)
}

func concludeCapture(ctx context.Context, p Process, dir string, recording *capture.Recording, failure error) error {
	for _, warning := range recording.Warnings {
		zerolog.Ctx(ctx).Warn().Msg(terminal.Line(warning))
	}
	fmt.Fprintln(p.Stdout, terminal.Line(dir))
	if failure == nil {
		return nil
	}
	fmt.Fprintln(p.Stderr, "The screen showed:")
	for line := range strings.SplitSeq(recording.Last().Text(), "\n") {
		fmt.Fprintln(p.Stderr, strings.TrimRight("  | "+terminal.Line(line), " "))
	}
	exit := &exitError{exitIncomplete, failure}
	if signalled, ok := errors.AsType[signalError](failure); ok {
		exit.code = signalled.exitCode()
	} else if errors.Is(failure, capture.ErrTimeout) {
		exit.code = exitGateMissed
	}
	return exit
}
