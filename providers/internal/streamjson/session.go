// Package streamjson speaks Claude Code's protocol of JSON lines in both directions, which Qwen Code shares.
package streamjson

import (
	"context"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// Session keeps one process for all of a conversation's turns.
type Session struct {
	Request providers.Request
	// Start has sent the first prompt.
	Start driver.Starter
	// Frame returns a later prompt as a line of input, and a warning if it had to be changed.
	Frame func(prompt string) (line, warning string)
	// Tools are the built-in tools that the policy allows. Nil allows any.
	Tools []string
	// Asks says that the CLI may ask for permission, and needs its input left open.
	Asks bool
	// Resumes says that the CLI must go on under Request.Session.
	Resumes bool

	process *driver.Process
	spent   *tokens
}

// UserFrame returns a prompt as a line of input. client_composed keeps Claude from expanding @path and /command.
func UserFrame(prompt string) string {
	return `{"type":"user","message":{"role":"user","content":` + rawjson.Quote(prompt) + `},"client_composed":true}` + "\n"
}

// Turn implements [providers.Session].
func (s *Session) Turn(ctx context.Context, prompt string, emit func(providers.Event)) (providers.Result, error) {
	staysOpen := s.Asks || s.Request.MayGoOn() || s.Request.SharedProcess
	d := newDecoder(s.allows)
	if s.process == nil && s.Request.Session == "" {
		s.spent = &tokens{}
	}
	if d.before = s.spent; s.process == nil {
		var err error
		if s.process, err = s.Start(ctx); err != nil {
			return providers.Result{}, err
		}
		if !staysOpen {
			s.process.CloseInput()
		}
	} else {
		line, warning := s.Frame(prompt)
		if s.process.Send(line); warning != "" {
			d.result.Warn(warning)
		}
	}

	result, err := driver.ReadTurn(ctx, s.process, s.Request, d, emit, func(r *record) bool {
		if r.Type == "control_request" {
			s.process.Send(s.answer(ctx, r, d))
		}
		return staysOpen && r.Type == "result" && d.Done() && ctx.Err() == nil
	})
	if s.spent = d.before; err == nil && s.Resumes {
		err = driver.CheckResumed(s.Request.Session, result.SessionID)
	}
	return result, err
}

func (s *Session) allows(tool string) bool {
	return s.Tools == nil || tool == answerTool || slices.Contains(s.Tools, tool) ||
		slices.ContainsFunc(driver.ServerNames(s.Request), func(name string) bool {
			const kept = 28 // of a name that Qwen shortens
			prefix := "mcp__" + name + "__"
			return strings.HasPrefix(tool, prefix[:min(len(prefix), kept)])
		})
}

func (s *Session) answer(ctx context.Context, r *record, d *decoder) string {
	asked := r.Request
	verdict := `{"behavior":"deny","message":"This call is not allowed."}`
	permission := providers.Permission{SessionID: d.result.SessionID, CallID: asked.ToolUseID, Tool: asked.Tool, Input: asked.Input}
	if asked.Subtype == "can_use_tool" && s.Request.Approve(ctx, permission).Allows() {
		verdict = `{"behavior":"allow"}`
	} else {
		d.denied[asked.ToolUseID] = true
	}
	return `{"type":"control_response","response":{"subtype":"success","request_id":` + rawjson.Quote(r.RequestID) + `,"response":` + verdict + "}}\n"
}

// Close implements [providers.Session].
func (s *Session) Close() providers.Exit { return s.process.Close() }
