package codex

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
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

type decoder struct {
	items
	completed bool
	failure   *providers.Error
}

func newDecoder() *decoder { return &decoder{items: newItems()} }

func (d *decoder) Decode(r *record, emit func(providers.Event)) *providers.Error {
	switch r.Type {
	case "thread.started":
		d.result.SessionID = r.ThreadID
	case "item.started", "item.completed":
		d.item(r.Item, r.Type == "item.completed", emit)
	case "error":
		d.result.Warn(r.Message)
		emit(providers.Event{Kind: providers.EventRetry, Text: r.Message})
	case "turn.completed":
		d.completed, d.failure, d.result.Usage = true, nil, r.Usage.normal()
	case "turn.failed":
		d.completed, d.failure = false, providers.Errorf(classify(r.Error.Message), "%s", r.Error.Message)
	}
	return nil
}

func (d *decoder) Done() bool { return d.completed || d.failure != nil }

func (d *decoder) Conclude(exit *providers.Exit) (providers.Result, *providers.Error) {
	if d.completed && (exit.Is(0) || exit.Stopped) {
		return d.result, nil
	}
	d.result.Text = ""
	if d.failure != nil {
		return d.result, d.failure
	}
	unfinished := driver.Unfinished(*exit)
	unfinished.Kind = driver.Classify(unfinished.Message, startupPhrases, unfinished.Kind)
	return d.result, unfinished
}

var (
	// Failures carry prose and no code.
	phrases = []driver.Phrase{
		{Words: "hit your usage limit", Kind: providers.KindUsageLimit},
		{Words: "quota exceeded", Kind: providers.KindUsageLimit},
		{Words: "rate limit", Kind: providers.KindRateLimit},
		{Words: "context window", Kind: providers.KindInvalidRequest},
		{Words: "invalid_request_error", Kind: providers.KindInvalidRequest},
		{Words: "does not exist", Kind: providers.KindInvalidRequest},
		{Words: "is not supported", Kind: providers.KindInvalidRequest},
		{Words: "refresh token", Kind: providers.KindAuth},
		{Words: "access token", Kind: providers.KindAuth},
		{Words: "missing environment variable", Kind: providers.KindAuth},
		{Words: "reason: max_output_tokens", Kind: providers.KindOutputLimit},
		{Words: "reason: content_filter", Kind: providers.KindRefusal},
	}
	startupPhrases = []driver.Phrase{
		{Words: "input exceeds the maximum length", Kind: providers.KindInvalidRequest},
		{Words: "refresh token", Kind: providers.KindAuth},
		{Words: "no rollout found", Kind: providers.KindSessionNotFound},
		{Words: "already has an active writer", Kind: providers.KindInvalidRequest},
		{Words: "required mcp servers failed", Kind: providers.KindMCP},
	}
	httpStatus = regexp.MustCompile(`(?:unexpected status|last status:) (\d{3})`)
)

func classify(message string) providers.ErrorKind {
	if strings.Contains(message, "usage_limit_reached") {
		return providers.KindUsageLimit
	}
	if match := httpStatus.FindStringSubmatch(message); match != nil {
		status, _ := strconv.Atoi(match[1])
		return providers.KindOfStatus(status)
	}
	return driver.Classify(message, phrases, providers.KindServer)
}
