package steps

import "encoding/json"

// Record is a line of output. Our plugin adds the types "model", "delta", "retry" and "subagent_step" to OpenCode's.
type Record struct {
	Type      string  `json:"type"`
	SessionID string  `json:"sessionID"`
	Model     string  `json:"model"`
	Part      part    `json:"part"`
	Error     Failure `json:"error"`

	// These are set on the agent CLI's "permission_request".
	PermissionID string          `json:"permissionID"`
	CallID       string          `json:"callID"`
	Tool         string          `json:"tool"`
	Title        string          `json:"title"`
	Metadata     json.RawMessage `json:"metadata"`
}

type part struct {
	ID        string `json:"id"`
	CallID    string `json:"callID"`
	MessageID string `json:"messageID"`
	Text      string `json:"text"`
	Tool      string `json:"tool"`
	State     struct {
		Status string          `json:"status"`
		Input  json.RawMessage `json:"input"`
		Output string          `json:"output"`
		Error  string          `json:"error"`
	} `json:"state"`
	Reason string  `json:"reason"`
	Cost   float64 `json:"cost"`
	Tokens Tokens  `json:"tokens"`
}

// Failure is an error of the CLI or of the model's service.
type Failure struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Status  int    `json:"status"`
}

// Tokens are one step's.
type Tokens struct {
	Input     int64 `json:"input"`
	Output    int64 `json:"output"`
	Reasoning int64 `json:"reasoning"`
	Cache     struct {
		Read  int64 `json:"read"`
		Write int64 `json:"write"`
	} `json:"cache"`
}
