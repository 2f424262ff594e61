package streamjson

import (
	"encoding/json"

	"github.com/agentbatch/agentbatch/providers"
)

// record is a line of --output-format=stream-json.
type record struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	// ParentCall is set on a sub-agent's records.
	ParentCall string   `json:"parent_tool_use_id"`
	Tools      []string `json:"tools"`
	ToolUseID  string   `json:"tool_use_id"`
	TaskID     string   `json:"task_id"`

	// Error is a class on Claude's "assistant" and "api_retry" records, and an object on Qwen's "result".
	Error       json.RawMessage `json:"error"`
	ErrorStatus int             `json:"error_status"`
	Attempt     int             `json:"attempt"`

	Limit struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
	} `json:"rate_limit_info"`

	RequestID string `json:"request_id"`
	Request   struct {
		Subtype   string          `json:"subtype"`
		Tool      string          `json:"tool_name"`
		ToolUseID string          `json:"tool_use_id"`
		Input     json.RawMessage `json:"input"`
	} `json:"request"`

	Message message     `json:"message"`
	Event   streamEvent `json:"event"`
	outcome
}

type message struct {
	Model   string  `json:"model"`
	Content []block `json:"content"`
	Usage   tokens  `json:"usage"`
}

// tokens are final only where they have a total, as Qwen's do. There, Input includes CacheRead.
type tokens struct {
	Input     int64 `json:"input_tokens"`
	Output    int64 `json:"output_tokens"`
	CacheRead int64 `json:"cache_read_input_tokens"`
	Total     int64 `json:"total_tokens"`
}

func (t tokens) since(before tokens) *providers.Usage {
	cached := t.CacheRead - before.CacheRead
	return &providers.Usage{Input: new(t.Input - before.Input - cached), Output: new(t.Output - before.Output), CacheRead: &cached}
}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`
}

// streamEvent is an event of the Messages API, passed through.
type streamEvent struct {
	Type  string `json:"type"`
	Block block  `json:"content_block"`
	Delta struct {
		Text        string `json:"text"`
		PartialJSON string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
	} `json:"delta"`
}

// outcome holds the fields of a "result" record.
type outcome struct {
	IsError          bool            `json:"is_error"`
	Result           string          `json:"result"`
	StructuredOutput json.RawMessage `json:"structured_output"`
	Errors           []string        `json:"errors"`
	Turns            *int            `json:"num_turns"`
	StopReason       string          `json:"stop_reason"`
	APIError         string          `json:"api_error"`
	APIErrorStatus   int             `json:"api_error_status"`
	CostUSD          *float64        `json:"total_cost_usd"`
	Usage            tokens          `json:"usage"`
	// Qwen's Usage, ModelUsage and CostUSD cover the whole session, also before a resume.
	ModelUsage map[string]modelUsage `json:"modelUsage"`
	SinceLast  map[string]modelUsage `json:"model_usage_since_last_result"`
}

type modelUsage struct {
	Input      *int64   `json:"inputTokens"`
	Output     *int64   `json:"outputTokens"`
	CacheRead  *int64   `json:"cacheReadInputTokens"`
	CacheWrite *int64   `json:"cacheCreationInputTokens"`
	Reasoning  *int64   `json:"thinkingTokens"`
	CostUSD    *float64 `json:"costUSD"`
	// CostBasis is "unknown" for a model that the CLI has no price for, and prices all the same.
	CostBasis string `json:"costBasis"`
}

func (u modelUsage) tokens() *providers.Usage {
	return &providers.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning}
}
