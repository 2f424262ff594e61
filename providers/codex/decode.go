package codex

import (
	"regexp"
	"strconv"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
)

// record is a line of "codex exec --json".
type record struct {
	Type     string `json:"type"`
	ThreadID string `json:"thread_id"`
	Message  string `json:"message"`
	Item     item   `json:"item"`
	Usage    *usage `json:"usage"`
	Error    struct {
		Message string `json:"message"`
	} `json:"error"`
}

type item struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Text    string `json:"text"`
	Phase   string `json:"phase"`
	Message string `json:"message"`
}

// usage is as the API counts: Input includes both kinds of cached token.
type usage struct {
	Input      int64  `json:"input_tokens"`
	CacheRead  int64  `json:"cached_input_tokens"`
	CacheWrite *int64 `json:"cache_write_input_tokens"`
	Output     int64  `json:"output_tokens"`
	Reasoning  *int64 `json:"reasoning_output_tokens"`
}

func (u *usage) normal() *providers.Usage {
	if u == nil || u.Input+u.Output == 0 { // an endpoint that sends no usage
		return nil
	}
	fresh := u.Input - *providers.Sum(&u.CacheRead, u.CacheWrite)
	return &providers.Usage{Input: &fresh, Output: &u.Output, CacheRead: &u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning}
}

var rerouted = regexp.MustCompile(`^model rerouted: \S+ -> (\S+)`)

type decoder struct {
	result    providers.Result
	open      map[string]bool
	completed bool
	failure   *providers.Error
}

func newDecoder() *decoder { return &decoder{open: map[string]bool{}} }

func (d *decoder) Decode(r *record, emit func(providers.Event)) *providers.Error {
	switch r.Type {
	case "thread.started":
		d.result.SessionID = r.ThreadID
	case "item.started", "item.completed":
		d.item(r.Item, r.Type == "item.completed", emit)
	case "error":
		oneshot.Warn(&d.result.Warnings, r.Message)
		emit(providers.Event{Kind: providers.EventRetry, Text: r.Message})
	case "turn.completed":
		d.completed, d.failure, d.result.Usage = true, nil, r.Usage.normal()
	case "turn.failed":
		d.completed, d.failure = false, providers.Errorf(classify(r.Error.Message), "%s", r.Error.Message)
	}
	return nil
}

func (d *decoder) item(it item, completed bool, emit func(providers.Event)) {
	switch it.Type {
	case "agent_message":
		if completed {
			if it.Phase != "commentary" { // the last one is the answer; progress notes also fit the schema
				d.result.Text = it.Text
			}
			emit(providers.Event{Kind: providers.EventMessage, Text: it.Text})
		}
	case "reasoning", "todo_list":
		emit(providers.Event{Kind: providers.EventDelta})
	case "error":
		oneshot.Warn(&d.result.Warnings, it.Message)
		if match := rerouted.FindStringSubmatch(it.Message); match != nil {
			d.result.Model = match[1]
		}
	case "command_execution", "file_change", "mcp_tool_call", "web_search", "collab_tool_call":
		if !d.open[it.ID] {
			emit(providers.Event{Kind: providers.EventToolUse, CallID: it.ID})
		}
		if d.open[it.ID] = !completed; completed {
			emit(providers.Event{Kind: providers.EventToolResult, CallID: it.ID})
		}
	}
}

func (d *decoder) Conclude(exit providers.Exit) (providers.Result, *providers.Error) {
	if d.completed && (exit.Is(0) || exit.Stopped) {
		return d.result, nil
	}
	d.result.Text = ""
	if d.failure != nil {
		return d.result, d.failure
	}
	unfinished := oneshot.Unfinished(exit)
	unfinished.Kind = oneshot.Classify(unfinished.Message, startupPhrases, unfinished.Kind)
	return d.result, unfinished
}

var (
	// Failures carry prose and no code.
	phrases = []oneshot.Phrase{
		{Words: "hit your usage limit", Kind: providers.KindUsageLimit},
		{Words: "quota exceeded", Kind: providers.KindUsageLimit},
		{Words: "rate limit", Kind: providers.KindRateLimit},
		{Words: "context window", Kind: providers.KindInvalidRequest},
		{Words: "invalid_request_error", Kind: providers.KindInvalidRequest},
		{Words: "does not exist", Kind: providers.KindInvalidRequest},
		{Words: "is not supported", Kind: providers.KindInvalidRequest},
		{Words: "access token", Kind: providers.KindAuth},
		{Words: "missing environment variable", Kind: providers.KindAuth},
		{Words: "reason: max_output_tokens", Kind: providers.KindOutputLimit},
		{Words: "reason: content_filter", Kind: providers.KindRefusal},
	}
	startupPhrases = []oneshot.Phrase{
		{Words: "input exceeds the maximum length", Kind: providers.KindInvalidRequest},
		{Words: "no rollout found", Kind: providers.KindSessionNotFound},
		{Words: "required mcp servers failed", Kind: providers.KindMCP},
	}
	httpStatus = regexp.MustCompile(`(?:unexpected status|last status:) (\d{3})`)
)

func classify(message string) providers.ErrorKind {
	if match := httpStatus.FindStringSubmatch(message); match != nil {
		status, _ := strconv.Atoi(match[1])
		return providers.KindOfStatus(status)
	}
	return oneshot.Classify(message, phrases, providers.KindServer)
}
