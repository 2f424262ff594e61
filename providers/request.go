package providers

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/agentbatch/agentbatch/schema"
)

// Request is one prompt with the settings to answer it under.
type Request struct {
	// ID names the request to the agent.
	ID           string
	Prompt       string
	SystemPrompt string
	// ReplaceSystemPrompt drops the CLI's own system prompt instead of adding to it.
	ReplaceSystemPrompt bool
	Model               Model
	Policy              Policy
	Schema              *schema.Schema
	Options             Options

	// Dir is the agent's working directory.
	Dir string
	// Scratch is a private directory outside Dir for the files of the plan. It
	// need not exist yet; the caller removes it.
	Scratch string
	// Shared is a private directory for files that many requests have in common. It outlives them all.
	Shared string
	// SuiteDir is where the user's own files are, for the user's own program.
	SuiteDir string

	// Timeout bounds the attempt. Zero means no bound.
	Timeout time.Duration
	// MaxOutput bounds the answer, in bytes. Zero means [DefaultMaxOutput].
	MaxOutput int
}

// DefaultMaxOutput is the default bound on an answer, in bytes.
const DefaultMaxOutput = 10_000_000

// Options holds the settings that only one provider has.
type Options struct {
	Echo EchoOptions `json:"echo,omitzero"`
}

// EchoOptions scripts the echo provider.
type EchoOptions struct {
	// Reply is the answer. When nil, the answer is the prompt.
	Reply *string       `json:"reply,omitempty"`
	Delay time.Duration `json:"delay,omitempty"`
}

// Model is a model's name and reasoning effort. Either may be empty, for the CLI's default.
type Model struct {
	Name   string
	Effort string
}

// SplitModel reads "NAME@EFFORT". Digits after the @ are a version, as in Vertex AI's names.
func SplitModel(text string) (Model, error) {
	if strings.HasPrefix(text, "-") || strings.HasSuffix(text, "@") || strings.ContainsFunc(text, unicode.IsControl) {
		return Model{}, fmt.Errorf("%q is not a model; write NAME or NAME@EFFORT", text)
	}
	at := strings.LastIndexByte(text, '@')
	if at < 0 || strings.ContainsFunc(text[at+1:], func(r rune) bool { return !unicode.IsLetter(r) }) {
		return Model{Name: text}, nil
	}
	return Model{Name: text[:at], Effort: text[at+1:]}, nil
}

func (m Model) String() string {
	if m.Effort == "" {
		return m.Name
	}
	return m.Name + "@" + m.Effort
}

// WithSystemPromptFirst moves the system prompt before the prompt, for a CLI that has none.
func (r Request) WithSystemPromptFirst() Request {
	if r.SystemPrompt != "" {
		r.Prompt, r.SystemPrompt = strings.TrimRight(r.SystemPrompt, "\n")+"\n\n"+r.Prompt, ""
	}
	return r
}

// WithSchemaInPrompt moves the schema after the prompt, for a CLI that cannot take it.
func (r Request) WithSchemaInPrompt() Request {
	if r.Schema != nil {
		r.Prompt, r.Schema = strings.TrimRight(r.Prompt, "\n")+"\n\n"+r.Schema.Instruction(), nil
	}
	return r
}
