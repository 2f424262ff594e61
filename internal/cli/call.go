package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// maxStdinPrompt is as much as a prompt file may hold.
const maxStdinPrompt = 64 << 20

// singulars read better on a flag that is repeated.
var singulars = []string{"followup", "var", "skill", "option", "mcp-server"}

type callFlags struct {
	call                 suite.Call
	json, events, dryRun bool
	readStdin            bool
	out                  string
	detach, resume       bool
}

func newCallCommand(p Process) *cobra.Command {
	f := callFlags{call: suite.Call{Settings: map[string][]string{}}}
	cmd := &cobra.Command{
		Use:   "call [PROMPT]",
		Short: "Run one prompt, with the settings as flags",
		Long: `Run one prompt in the current directory, and print the answer.

The prompt is the argument, --prompt, --prompt-file or stdin. It is sent as
typed; only with --var is it a template.

Exit codes: 0 answered, 1 the agent failed, 2 bad input and nothing ran,
3 an error around the agent, 130 or 143 a signal stopped it.`,
		Example: `  agentbatch call "What does this project do?"
  git diff | agentbatch call --provider codex --system-prompt "Review this patch."
  agentbatch call --provider claude:haiku --schema todo.json --repair 1 "List the TODOs."
  agentbatch call --policy mcp-only --mcp-server 'kb={url: "http://localhost:8080/mcp"}' "Look up X."
  agentbatch call --policy ask --option claude.max_turns=10 "Fix the failing test."`,
		Args: needs("one prompt, in quotes", cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(refuseEmpty(cmd, "out"), f.takePrompt(p, args)); err != nil {
				return err
			}
			switch {
			case f.resume && f.out == "":
				return errors.New("--resume: name the call's directory with --out")
			case !f.detach || f.dryRun || p.outlet != nil:
			case f.readStdin:
				return detach(cmd.Context(), p, f.call.Settings["prompt"][0])
			default:
				return detach(cmd.Context(), p, "")
			}
			options := engine.Options{Dir: f.out, Environ: append([]string{}, p.Environ...)}
			s, err := suite.LoadCall(f.call, suite.Options{Providers: builtin.Providers(), Environ: options.Environ})
			if err != nil {
				return err
			}
			if f.dryRun {
				printPreviews(p.Stdout, s, engine.DryRun(cmd.Context(), s, options))
				return nil
			}
			return f.run(cmd.Context(), newConsole(p, s, f.events), s, options)
		},
	}
	f.declare(cmd.Flags())
	completeFlag(cmd, "provider", providerNames(func(providers.Capabilities) bool { return true })...)
	completeFlag(cmd, "policy", strings.Split(providers.Capabilities{Policies: providers.Policies()}.PolicyNames(), ", ")...)
	return cmd
}

func (f *callFlags) declare(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name = suite.FlagOf(name); slices.Contains(singulars, name) {
			name += "s"
		}
		return pflag.NormalizedName(name)
	})
	for _, setting := range suite.Settings() {
		take := func(value string) error {
			given := f.call.Settings[setting.Key]
			if len(given) > 0 && !setting.Form.Repeats() {
				return errors.New("the flag is given twice")
			}
			f.call.Settings[setting.Key] = append(given, value)
			return nil
		}
		if setting.Form == suite.Switch {
			flags.BoolFunc(setting.Key, setting.Help, take)
		} else if setting.Form != suite.NoFlag {
			flags.Func(setting.Key, setting.Help, take)
		}
	}
	flags.StringVar(&f.call.Executable, "executable", "", "the `path` of the CLI")
	flags.StringVar(&f.call.Auth, "auth", "", "the `source` of billing: auto, login or key")
	flags.StringArrayVar(&f.call.Command, "command", nil, "a `word` of the command, for the providers acp and command")
	flags.StringVar(&f.out, "out", "", "store the call as a run, in this `directory`")
	flags.BoolVar(&f.detach, "detach", false, detachHelp)
	flags.BoolVar(&f.resume, "resume", false, "go on with the same call in --out, unless it has its answer")
	flags.BoolVar(&f.json, "json", false, "print the whole result as JSON")
	flags.BoolVar(&f.events, "events", false, "print each event, and then the result, as a line of JSON")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the policy and the command, and run nothing")
}

func (f *callFlags) takePrompt(p Process, args []string) error {
	settings := f.call.Settings
	switch given := len(args) + len(settings["prompt"]) + len(settings["prompt_file"]); {
	case given > 1:
		return errors.New("give the prompt once: as the argument, --prompt or --prompt-file")
	case len(args) == 1 && args[0] != "-":
		settings["prompt"] = args
		return nil
	case given == 1 && len(args) == 0:
		return nil
	case p.Stdin == nil || given == 0 && isTerminal(p.Stdin):
		return errors.New("call needs a prompt; see agentbatch call --help")
	case slices.Contains(settings["policy"], string(providers.PolicyAsk)):
		return errors.New(`under policy "ask", stdin is for the answers; give the prompt as the argument or with --prompt-file`)
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(p.Stdin, unicode.BOMOverride(encoding.UTF8Validator)), maxStdinPrompt+1))
	if err == nil && len(text) > maxStdinPrompt {
		err = fmt.Errorf("it is larger than the limit of %d MiB", maxStdinPrompt>>20)
	}
	if err != nil {
		return fmt.Errorf("the prompt on stdin: %w", err)
	}
	settings["prompt"], f.readStdin = []string{string(text)}, true
	return nil
}

func (f *callFlags) run(ctx context.Context, c *console, s *suite.Suite, options engine.Options) error {
	ctx, release := c.stopOnSignal(ctx)
	defer release()
	if err := c.plugIn(&options); err != nil {
		return err
	}
	call := engine.Call
	if options.OnBegin = func(dir string, _ int) { c.outlet.begin(dir) }; f.detach || f.out != "" {
		call = f.stored
	}
	result, err := call(ctx, s, options)
	if err == nil {
		f.print(c, result, zerolog.Ctx(ctx), s.Arms()[0].Request.Keeps())
	}
	// It is not read beside a prompt, because a pipe that is merely inherited may never end.
	if file, _ := c.Stdin.(*os.File); !c.asks && !f.readStdin && terminal.HasInput(file) {
		zerolog.Ctx(ctx).Warn().Msg("stdin was not sent, because there was a prompt; to send it, give your own words as --system-prompt")
	}
	if signalled, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
		return &exitError{code: signalled.exitCode()}
	}
	if err != nil || result.Reason == nil {
		return err
	}
	failure := &exitError{exitIncomplete, fmt.Errorf("%s: %s: %s", result.Provider, result.Reason.Kind, result.Reason.Message)}
	if result.Status == manifest.Failed {
		failure.code = exitGateMissed
	}
	return failure
}

// stored makes the call as a run.
func (f *callFlags) stored(ctx context.Context, s *suite.Suite, options engine.Options) (_ *manifest.Result, err error) {
	if f.resume {
		if options.Resume, err = engine.Reopen(f.out); err != nil {
			return nil, err
		}
		defer options.Resume.Close() //nolint:errcheck // the journal is synced by then
	}
	outcome, err := engine.Run(ctx, s, options)
	if err != nil {
		return nil, err
	}
	stored, err := manifest.Read(outcome.Dir)
	if err != nil {
		return nil, err
	}
	return &stored.Results[0], nil
}

func (f *callFlags) print(c *console, result *manifest.Result, log *zerolog.Logger, keepsSession bool) {
	switch {
	case c.events, f.json && c.speaksJSON():
		c.result(result)
		return
	case f.json:
		printLine(c, result)
		return
	}
	for _, warning := range result.Warnings {
		log.Warn().Msg(terminal.Line(warning))
	}
	for _, call := range result.Denials {
		log.Warn().Str("tool", call.Tool).Msg("the policy denied a call")
	}
	if keepsSession && result.SessionID != nil {
		log.Info().Str("session", *result.SessionID).Msg("kept")
	}
	if result.Reason != nil {
		return
	}
	answer := *result.Text
	if result.SchemaMode != "" {
		answer = string(result.JSON)
	}
	if isTerminal(c.Stdout) {
		answer = terminal.Text(answer)
	}
	fmt.Fprintln(c.Stdout, strings.TrimSuffix(answer, "\n"))
}
