package capture

import (
	"fmt"
	"slices"

	"github.com/agentbatch/agentbatch/providers"
)

// play runs the script.
func (s *session) play() *Failure {
	steps, marker := s.script.Steps, s.script.StopMarker
	if err := s.awaitReady(); err != nil {
		return &Failure{err, "the wait for its first screen"}
	}
	for i, step := range steps {
		during := fmt.Sprintf("step %d, %s", i+1, step.describe())
		if err := step.take(s); err != nil {
			return &Failure{err, during}
		}
		last := i == len(steps)-1
		if s.tui.Follow != nil && isPrompt(step) && (last && marker == "" || !last && isPrompt(steps[i+1])) {
			if err := s.awaitAnswer(); err != nil {
				return &Failure{err, "the wait for the answer to " + during}
			}
		}
	}
	switch {
	case marker != "":
		if err := Wait(marker).take(s); err != nil {
			return &Failure{err, "the wait for the stop marker " + quoted(marker)}
		}
	case len(steps) == 0 && s.tui.Ready == nil && s.script.PromptAfter == "":
		if err := s.until(func() bool { return false }); !s.exited || !s.exit.Is(0) {
			return &Failure{err, "the wait for it to succeed"}
		}
	}
	return nil
}

func (s *session) awaitAnswer() error {
	if err := s.await(func() bool { return s.answered }); err != nil || !s.turnFailed {
		return err
	}
	return ErrTurnFailed
}

func isPrompt(step Step) bool {
	_, is := step.(Prompt)
	return is
}

func (s *session) awaitReady() error {
	ready := func() bool { return s.tui.Ready.MatchString(s.screen.String()) }
	if text := s.script.PromptAfter; text != "" {
		ready = func() bool { return s.screen.hasShown(text) }
	} else if s.tui.Ready == nil {
		return unlessExited(s.respond())
	}
	asked := func() int {
		return slices.IndexFunc(s.tui.Dialogs, func(dialog providers.Dialog) bool { return contains(s.screen.lines(), dialog.Shows) })
	}
	for {
		if err := s.await(func() bool { return asked() >= 0 || ready() }); err != nil {
			return err
		}
		if i := asked(); i >= 0 {
			if err := Type(s.tui.Dialogs[i].Answer).take(s); err != nil {
				return err
			}
		} else if s.script.PromptAfter != "" || ready() {
			return nil
		}
	}
}
