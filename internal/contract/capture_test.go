package contract

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

func capturedCLIs() []agentCLI {
	if os.Getenv("AGENTBATCH_TEST_CAPTURE") == "all" {
		return realCLIs
	}
	return []agentCLI{claude, codex}
}

func (m *machine) capturedEvents() (events []providers.Event) {
	must(m.T, json.Unmarshal([]byte(read(m.T, m.Path("out/events.json"))), &events))
	return events
}

func TestCaptureStopsAtATurnThatFails(t *testing.T) {
	forThese(t, capturedCLIs(), func(agent agentCLI, _ *modelsim.Request) modelsim.Reply {
		failure := *modelsim.UnknownModel
		if agent.Name == gemini.Name { // after a 404 it asks whether to keep trying
			failure.Status = http.StatusBadRequest
		}
		return modelsim.Reply{Failure: &failure}
	}, func(m *machine, agent agentCLI) {
		_, code := m.agentbatch(nil, "capture", "--provider", agent.Name, "--out", m.Path("out"), "--timeout", "60s", "--prompt", "First", "--prompt", "Second")
		equal(m, "the exit code", code, 3)
		if events := m.capturedEvents(); len(events) != 2 || events[0].Text != "First" || events[1].Kind != providers.EventError || !strings.Contains(strings.ToLower(events[1].Text), "model") {
			m.Errorf("the events are %+v, want the first prompt and its error", events)
		}
	})
}

func TestCaptureRecordsAConversationUnderTheDefaultPolicy(t *testing.T) {
	var dirs sync.Map // by CLI
	forThese(t, capturedCLIs(), func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		dir, _ := dirs.Load(agent.Name)
		notes := filepath.Join(dir.(string), "notes.txt")
		switch calls := []modelsim.Call{agent.Read(notes), agent.Shell("touch made")}; {
		case !strings.Contains(r.Body, "SYSTEM PROMPT") || r.Says("task title"):
			return ok // a request for a title
		case r.Says("Second"):
			return modelsim.Reply{Text: "Goodbye secret-0123456789"}
		case len(r.ToolResults) < len(calls):
			return modelsim.Reply{Calls: calls[len(r.ToolResults):][:1]}
		default:
			return modelsim.Reply{Text: "Finished 世界"}
		}
	}, func(m *machine, agent agentCLI) {
		dirs.Store(agent.Name, m.Path("repo/work"))
		m.Write("repo/work/notes.txt", "CONTENT")
		m.Env = append(m.Env, "OTHER_API_KEY=secret-0123456789")
		_, code := m.agentbatch(nil, "capture", "--provider", agent.Name, "--cwd", m.Path("repo/work"), "--out", m.Path("out"),
			"--timeout", "60s", "--system-prompt", "SYSTEM PROMPT", "--prompt", "First", "--wait", "Finished 世界", "--resize", "70x24", "--prompt", "Second")
		equal(m, "the exit code", code, 0)

		events := m.capturedEvents()
		var story []string
		for _, event := range events {
			if event.Kind == providers.EventPrompt || event.Kind == providers.EventMessage {
				story = append(story, event.Text)
			} else {
				story = append(story, string(event.Kind))
			}
		}
		if got, want := strings.Join(story, ", "), "First, tool_use, tool_result, tool_use, tool_result, Finished 世界, Second, Goodbye ***"; got != want {
			m.Fatalf("the events are %s, want %s", got, want)
		}
		equal(m, "the first tool", events[2].Tool, agent.Read("").Name)
		equal(m, "the file was read", strings.Contains(events[2].Text, "CONTENT"), true)
		equal(m, "the command ran", m.Has("repo/work/made"), false)
		equal(m, "ambient configuration ran", m.Has("user-ran") || m.Has("project-ran"), false)
		for _, request := range m.Requests() {
			equal(m, "ambient text or tools were sent", strings.Contains(request.Body, "AMBIENT") || strings.Contains(request.Body, "mcp__codex_tui"), false)
		}

		equal(m, "how often the transcript has the answer", strings.Count(read(m.T, m.Path("out/transcript.txt")), "Finished 世界"), 1)
		equal(m, "the snapshot has the last answer", strings.Contains(read(m.T, m.Path("out/snapshot.svg")), "Goodbye *****"), true)
		files, _ := filepath.Glob(m.Path("out/*"))
		equal(m, "the number of files", len(files), 6)
		for _, file := range files {
			equal(m, "a secret is in "+file, strings.Contains(read(m.T, file), "0123456789"), false)
		}
	})
}
