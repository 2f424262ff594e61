// Package capture records a CLI's interactive interface. [Record] starts it on a
// pseudo-terminal and drives it through a [Script]; the [Recording] holds the
// transcript, the conversation's events and the screens, and writes them as files.
package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
)

// What a zero field stands for.
const (
	DefaultTimeout = 2 * time.Minute
	DefaultSettle  = 100 * time.Millisecond
)

// DefaultSize is the terminal's, unless the script has its own.
var DefaultSize = Size{Columns: 100, Rows: 30}

// Script says what to do on the terminal. All of it is optional.
type Script struct {
	// PromptAfter is text to wait for before the first step, in place of the CLI's own sign that it is ready.
	PromptAfter string
	// PromptKey sends each prompt. The default is "enter".
	PromptKey Key
	// Steps follow the request's prompt, if it has one.
	Steps []Step
	// StopMarker is text to wait for after the last step.
	StopMarker string

	Size Size
	// Settle is how long the output must pause for the screen to count as drawn.
	Settle time.Duration
	// Secrets are masked, as are the CLI's own credentials.
	Secrets []string
}

// Check reports what is wrong with a script.
func (s Script) Check() error {
	faults := []error{cmp.Or(s.Size, DefaultSize).check(), cmp.Or(s.PromptKey, enter).check()}
	if s.Settle < 0 {
		faults = append(faults, errors.New("the settle time cannot be negative"))
	}
	for i, step := range s.Steps {
		if err := step.check(); err != nil {
			faults = append(faults, fmt.Errorf("step %d: %w", i+1, err))
		}
	}
	return errors.Join(faults...)
}

// The causes of a [Failure], beside that of the caller's context.
var (
	ErrTimeout = errors.New("timed out")
	ErrExited  = errors.New("the program ended")
	// ErrTurnFailed has its reason in an event of the kind [providers.EventError].
	ErrTurnFailed = errors.New("the agent's turn ended in an error")
)

// Failure is a script that did not reach its end.
type Failure struct {
	Cause error
	// During is what was under way, such as `step 2, wait "Done"`.
	During string
}

func (f *Failure) Error() string { return fmt.Sprintf("%v during %s", f.Cause, f.During) }
func (f *Failure) Unwrap() error { return f.Cause }

// Record runs the client's CLI on a terminal, sends the request's prompt, takes the script's steps and
// ends the CLI. A [*Failure] comes with all that was recorded until then. After any other error, nothing ran.
func Record(ctx context.Context, client *providers.Client, request providers.Request, script Script) (*Recording, error) {
	if request.Prompt != "" {
		script.Steps = slices.Concat([]Step{Prompt(request.Prompt)}, script.Steps)
	}
	if err := script.Check(); err != nil {
		return nil, err
	}
	if script.PromptKey != "" && !slices.ContainsFunc(script.Steps, isPrompt) {
		return nil, errors.New("there is a prompt key, and no prompt for it to send")
	}
	script.Size, script.Settle, script.PromptKey = cmp.Or(script.Size, DefaultSize), cmp.Or(script.Settle, DefaultSettle), cmp.Or(script.PromptKey, enter)

	request.Prompt = ""
	tui, release, err := client.TUI(request)
	if err != nil {
		return nil, err
	}
	defer release()
	command := &tui.Plan.Command
	secrets := slices.Concat(script.Secrets, client.Installation.Secrets, secret.InEnvironment(slices.Concat(command.Env.Inherited, command.Env.Pairs())))
	command.Env = describeTerminal(command.Env)

	pty, err := process.OpenTerminal(script.Size.Columns, script.Size.Rows)
	if err != nil {
		return nil, err
	}
	defer pty.Close()
	timeout := cmp.Or(request.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %v", ErrTimeout, timeout))
	defer cancel()

	s := start(ctx, tui, pty, script)
	failure := s.play()
	recording, err := s.finish()
	if err != nil {
		return nil, err
	}
	recording.mask(secrets)
	if failure != nil {
		failure.During = newMasker(secrets).text(failure.During)
		return recording, failure
	}
	return recording, nil
}

// describeTerminal replaces what the environment says of the caller's terminal, and of
// CI, under which some CLIs draw no interface. What the caller has set on purpose stays.
func describeTerminal(env providers.Env) providers.Env {
	foreign := []string{"CI", "CONTINUOUS_INTEGRATION", "GITHUB_ACTIONS", "COLUMNS", "LINES", "NO_COLOR", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "STY"}
	return env.WithDefaults(map[string]string{"TERM": termName, "COLORTERM": "truecolor"}).
		Without(slices.DeleteFunc(foreign, func(name string) bool { return env.Set[name] != "" })...)
}
