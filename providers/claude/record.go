package claude

import "encoding/json"

// record is a line of --output-format=stream-json.
type record struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	// ParentCall is set on a sub-agent's records.
	ParentCall string `json:"parent_tool_use_id"`

	// Error classifies a failed request, on an "assistant" or "api_retry" record.
	Error       string `json:"error"`
	ErrorStatus int    `json:"error_status"`
	Attempt     int    `json:"attempt"`

	Message message     `json:"message"`
	Event   streamEvent `json:"event"`
	outcome
}

type message struct {
	ID      string  `json:"id"`
	Model   string  `json:"model"`
	Content []block `json:"content"`
}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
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
	IsError          bool                  `json:"is_error"`
	Result           string                `json:"result"`
	StructuredOutput json.RawMessage       `json:"structured_output"`
	Errors           []string              `json:"errors"`
	Turns            *int                  `json:"num_turns"`
	StopReason       string                `json:"stop_reason"`
	TerminalReason   string                `json:"terminal_reason"`
	APIError         string                `json:"api_error"`
	APIErrorStatus   int                   `json:"api_error_status"`
	CostUSD          *float64              `json:"total_cost_usd"`
	ModelUsage       map[string]modelUsage `json:"modelUsage"`
}

type modelUsage struct {
	Input      *int64 `json:"inputTokens"`
	Output     *int64 `json:"outputTokens"`
	CacheRead  *int64 `json:"cacheReadInputTokens"`
	CacheWrite *int64 `json:"cacheCreationInputTokens"`
	Reasoning  *int64 `json:"thinkingTokens"`
	// CostBasis is "unknown" for a model that the CLI has no price for, and prices all the same.
	CostBasis string `json:"costBasis"`
}
