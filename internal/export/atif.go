package export

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/providers"
)

// trajectory is a file in the Agent Trajectory Interchange Format.
type trajectory struct {
	SchemaVersion string `json:"schema_version"`
	SessionID     string `json:"session_id"`
	Agent         struct {
		Name    string  `json:"name"`
		Version string  `json:"version"`
		Model   *string `json:"model_name,omitempty"`
	} `json:"agent"`
	Steps   []*step `json:"steps"`
	Metrics struct {
		Prompt     *int64   `json:"total_prompt_tokens,omitempty"`
		Completion *int64   `json:"total_completion_tokens,omitempty"`
		Cached     *int64   `json:"total_cached_tokens,omitempty"`
		CostUSD    *float64 `json:"total_cost_usd,omitempty"`
		Steps      int      `json:"total_steps"`
		Extra      struct {
			CacheWrite *int64 `json:"total_cache_write_tokens,omitempty"`
		} `json:"extra,omitzero"`
	} `json:"final_metrics"`
	Extra struct {
		Trial  string           `json:"trial"`
		Status manifest.Status  `json:"status"`
		Reason *manifest.Reason `json:"reason,omitempty"`
	} `json:"extra"`

	// callers are the steps that made each call, where its result must stand too.
	callers map[string]*step
}

type step struct {
	ID          int        `json:"step_id"`
	Timestamp   time.Time  `json:"timestamp"`
	Source      string     `json:"source"`
	Message     string     `json:"message"`
	Calls       []toolCall `json:"tool_calls,omitempty"`
	Observation struct {
		Results []observed `json:"results"`
	} `json:"observation,omitzero"`
}

type toolCall struct {
	ID        string          `json:"tool_call_id"`
	Name      string          `json:"function_name"`
	Arguments json.RawMessage `json:"arguments"`
}

type observed struct {
	CallID  string `json:"source_call_id"`
	Content string `json:"content"`
}

// ATIF writes the trajectory of each trial's last attempt.
func ATIF(dir string, view *manifest.View) (written Written, err error) {
	names := fileNames{}
	var files errgroup.Group
	files.SetLimit(2 * runtime.GOMAXPROCS(0))
	err = view.Each(func(r *manifest.Result) error {
		if len(r.Attempts) == 0 {
			written.LeftOut++
			return nil
		}
		path := filepath.Join(dir, names.next(r.Job, r.Case, r.Provider, strconv.Itoa(r.Repeat))+".json")
		written.Files++
		files.Go(func() error { return writeTrajectory(path, view, r) })
		return nil
	})
	return written, cmp.Or(files.Wait(), err)
}

func writeTrajectory(path string, view *manifest.View, r *manifest.Result) error {
	t, err := trajectoryOf(view, r)
	if err != nil {
		return err
	}
	text, err := jsonLine(t)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func trajectoryOf(view *manifest.View, r *manifest.Result) (*trajectory, error) {
	t := &trajectory{SchemaVersion: "ATIF-v1.7", SessionID: *cmp.Or(r.SessionID, new(view.Run.ID+"/"+r.ID)), callers: map[string]*step{}}
	program, last := view.Run.Providers[r.Provider], r.Attempts[len(r.Attempts)-1]
	t.Agent.Name, t.Agent.Version, t.Agent.Model = program.Use, *cmp.Or(program.Version, new("unknown")), r.Model
	t.Extra.Trial, t.Extra.Status, t.Extra.Reason = r.ID, r.Status, r.Reason

	for event, err := range view.Transcript(r) {
		if err != nil {
			return nil, err
		}
		t.add(event.Event, last.StartedAt.Add(time.Duration(event.AtMS)*time.Millisecond))
	}
	if len(t.Steps) == 0 { // the prompt and the answer are all that happened
		if t.begin("user", r.Prompt, last.StartedAt); r.Text != nil {
			t.begin("agent", *r.Text, last.StartedAt.Add(time.Duration(*cmp.Or(r.DurationMS, new(int64)))*time.Millisecond))
		}
	}

	usage := cmp.Or(last.Usage, &providers.Usage{})
	t.Metrics.Prompt = providers.Sum(usage.Input, providers.Sum(usage.CacheRead, usage.CacheWrite))
	t.Metrics.Completion, t.Metrics.Cached, t.Metrics.Extra.CacheWrite = usage.Output, usage.CacheRead, usage.CacheWrite
	t.Metrics.CostUSD, t.Metrics.Steps = last.CostUSD, len(t.Steps)
	return t, nil
}

func (t *trajectory) begin(source, message string, at time.Time) {
	t.Steps = append(t.Steps, &step{ID: len(t.Steps) + 1, Timestamp: at.Truncate(time.Millisecond), Source: source, Message: message})
}

func (t *trajectory) add(event providers.Event, at time.Time) {
	switch event.Kind {
	case providers.EventPrompt:
		t.begin("user", event.Text, at)
	case providers.EventMessage, providers.EventDelta:
		t.begin("agent", event.Text, at)
	case providers.EventToolUse:
		// A step is one reply of the model: its message, and the calls that it makes before it has any result.
		if last := len(t.Steps) - 1; last < 0 || t.Steps[last].Source != "agent" || t.Steps[last].Observation.Results != nil {
			t.begin("agent", "", at)
		}
		caller := t.Steps[len(t.Steps)-1]
		caller.Calls, t.callers[event.CallID] = append(caller.Calls, toolCall{event.CallID, event.Tool, asObject(event.Input)}), caller
	case providers.EventToolResult, providers.EventDenial:
		if caller := t.callers[event.CallID]; caller != nil {
			caller.Observation.Results = append(caller.Observation.Results, observed{event.CallID, event.Text})
		}
	default:
	}
}

func asObject(input json.RawMessage) json.RawMessage {
	switch value := gjson.ParseBytes(input); {
	case value.IsObject():
		return input
	case value.Type == gjson.Null:
		return json.RawMessage("{}")
	default:
		return json.RawMessage(`{"input":` + value.Raw + "}")
	}
}
