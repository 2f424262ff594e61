package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/acpclient"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// speaksACP is true where only that protocol will do.
func speaksACP(request providers.Request) bool {
	return request.Policy == providers.PolicyAsk || request.SharedProcess
}

func (a *agent) openACP(request providers.Request) providers.Session {
	session := &acpclient.Session{Request: request, Quirks: acpclient.Quirks{Allows: func(tool string) bool { return allows(request, tool) }, Explain: explain}}
	session.Request.SystemPrompt, session.Request.Model = "", providers.Model{} // the plan has them
	if !request.SharedProcess {
		session.Start, session.Recorded = driver.Fresh(a.cli.Launcher, a.Plan, request), recordsIn(request.Scratch)
		return session
	}
	service := acpclient.Service(a.cli.Launcher, a.Plan)
	if request.Policy != providers.PolicyAsk && !request.ReplaceSystemPrompt {
		service.Launcher = unattended{a.cli.Launcher}
	}
	// An agent can read the CLI's records of every session in its directory.
	readsRecords := !request.Disposable && request.Policy.ReadsFiles()
	if readsRecords {
		service.Seats = 1
	}
	return a.Pool.Open(request, service, func(seat *driver.Seat) driver.Visit {
		if session.Seat, session.Recorded = seat, recordsIn(seat.Host().Scratch); readsRecords {
			return forgetting{session}
		}
		return session
	})
}

// unattended gives the CLI the system prompt of a headless run. The one that
// it has for ACP tells the model to ask before it acts, and nobody would answer.
type unattended struct{ providers.Launcher }

func (u unattended) Launch(ctx context.Context, command providers.Command, stdin io.Reader, stdout io.Writer) (providers.Exit, error) {
	home := filepath.Join(command.Env.Get("GEMINI_CLI_HOME"), ".gemini")
	path, headless := filepath.Join(home, "headless.md"), command
	headless.Argv = slices.DeleteFunc(slices.Clone(command.Argv), func(word string) bool { return word == "--acp" })
	headless.Env = command.Env.With(map[string]string{"GEMINI_WRITE_SYSTEM_MD": path})
	// With no input, it writes the prompt and exits.
	if exit, err := u.Launcher.Launch(ctx, headless, strings.NewReader(""), io.Discard); err != nil || !driver.Exists(path) {
		return exit, err
	}
	_ = os.Remove(filepath.Join(home, "GEMINI.md")) // it is in the prompt now
	command.Env = command.Env.With(map[string]string{"GEMINI_SYSTEM_MD": path})
	return u.Launcher.Launch(ctx, command, stdin, stdout)
}

// recordsIn follows a session's file, for what the CLI leaves out of the protocol. The file may be
// ahead of the updates, so it is read only as far as they have come: each reply ends with one on its usage.
func recordsIn(scratch string) func(session, update string) []acpclient.Recorded {
	var path, lastReply string
	var offset int64
	var recorded, heard int
	began := time.Now().Truncate(time.Millisecond)
	return func(session, update string) (calls []acpclient.Recorded) {
		if path == "" {
			found, _ := filepath.Glob(filepath.Join(homeIn(scratch), "tmp", "*", "chats", fmt.Sprintf("session-*-%.8s.jsonl", session)))
			path = cmp.Or(found...)
		}
		for record := range driver.Appended(path, &offset) {
			if record.Get("timestamp").Time().Before(began) {
				continue
			}
			if id := record.Get("id").Str; record.Get("type").Str == "gemini" && id != lastReply {
				recorded, lastReply = recorded+1, id
			} else if record.Get("type").Str == "user" && recorded > heard && update != "" {
				break
			}
			for call := range record.Get("toolCalls").Values() {
				calls = append(calls, acpclient.Recorded{ID: call.Get("id").Str, Input: json.RawMessage(call.Get("args").Raw)})
			}
			for response := range record.Get("content.#.functionResponse").Values() {
				if refusal := response.Get("response.error").Str; strings.Contains(refusal, "not found in registry") {
					calls = append(calls, acpclient.Recorded{ID: response.Get("id").Str, Refusal: refusal})
				}
			}
		}
		if update == "usage_update" {
			heard++
		}
		return calls
	}
}

// forgetting removes the records of a session when it is over.
type forgetting struct{ *acpclient.Session }

func (f forgetting) Leave(context.Context) error {
	chats, err := filepath.Glob(filepath.Join(homeIn(f.Seat.Host().Scratch), "tmp", "*", "*"))
	for _, path := range chats {
		if filepath.Base(path) != ".project_root" {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// explain gives a turn the outcome that it has in a headless run.
func explain(reply gjson.Result, result *providers.Result, failure *providers.Error) *providers.Error {
	// A routing request may have gone to a small model first.
	var most int64
	for model := range reply.Get("_meta.quota.model_usage").Values() {
		if input := model.Get("token_count.input_tokens").Int(); input > most {
			result.Model, most = model.Get("model").Str, input
		}
	}
	switch {
	case reply.Get("stopReason").Str == "max_tokens":
		return notSent()
	case failure != nil && failure.Kind != providers.KindRateLimit:
		failure.Kind = driver.Classify(failure.Message, phrases, failure.Kind)
	}
	return failure
}
