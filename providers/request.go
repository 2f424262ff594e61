package providers

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/agentbatch/agentbatch/schema"
)

// Request is one prompt with the settings to answer it under. Only Prompt is required.
type Request struct {
	// ID names the request to the agent.
	ID     string
	Prompt string
	// Followups are more prompts for the same session. The answer is the last one's.
	Followups    []string
	SystemPrompt string
	// ReplaceSystemPrompt drops the CLI's own system prompt instead of adding to it.
	ReplaceSystemPrompt bool
	Model               Model
	Options             Options

	// Schema is what the answer must fit. Repair is how many more turns the agent gets to make it fit.
	Schema *schema.Schema
	Repair int

	Policy Policy
	// Approve decides under PolicyAsk. Without it, everything is rejected.
	Approve    Approver `json:"-"`
	MCPServers map[string]MCPServer
	// Skills are directories, each of one skill or of several.
	Skills []string
	// InheritProject loads the instructions and skills in Dir, and InheritUser the user's own.
	InheritProject, InheritUser bool

	// PersistSession keeps the CLI's session. Session continues one, and keeps it too.
	PersistSession bool
	Session        string

	// SharedProcess has a long-lived process serve the call, in place of one of its own. [Client.Close] ends those.
	SharedProcess bool

	// Isolation, unless nil, replaces that of the client's [Setup], as for another image.
	Isolation *Isolation

	// Dir is the agent's working directory. The default is a new empty one.
	Dir string
	// Disposable says that Dir is a private one, in which nothing matters afterwards.
	Disposable bool
	// Scratch is a private directory outside Dir for the files of the plan. It
	// need not exist yet. Whoever sets it removes it.
	Scratch string
	// Shared is a private directory for files that many requests have in common. It outlives them all.
	Shared string
	// SuiteDir is where the user's own files are, for the user's own program.
	SuiteDir string

	// Timeout bounds the whole call, and IdleTimeout a silence of the model. Zero means no bound.
	Timeout, IdleTimeout time.Duration
	// MaxOutput bounds the answer, in bytes. Zero means [DefaultMaxOutput].
	MaxOutput int
	// MaxToolFailures ends the call at that many failed tool calls in a row. Zero means no bound.
	MaxToolFailures int

	// OnEvent is told of each event as it happens, one at a time.
	OnEvent func(Event) `json:"-"`
}

// DefaultMaxOutput is the default bound on an answer, in bytes.
const DefaultMaxOutput = 10_000_000

// Keeps reports whether the CLI's session is to outlive the call.
func (r Request) Keeps() bool { return r.PersistSession || r.Session != "" }

// KeepsAnySession also goes by the CLI's own options.
func (r Request) KeepsAnySession() bool {
	keeper, _ := r.Options.(interface{ KeepsSession() bool })
	return r.Keeps() || keeper != nil && keeper.KeepsSession()
}

// MayGoOn reports whether there may be a second turn.
func (r Request) MayGoOn() bool { return len(r.Followups) > 0 || r.Repair > 0 }

// WithSystemPromptFirst moves the system prompt before the prompt, for a CLI that has none.
func (r Request) WithSystemPromptFirst() Request {
	r.Prompt, r.SystemPrompt = paragraphs(r.SystemPrompt, r.Prompt), ""
	return r
}

// paragraphs joins two texts with a blank line. If either is empty, the other is unchanged.
func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return strings.TrimRight(first, "\n") + "\n\n" + second
}

// MCPServer is a server that the agent may call: one at a URL, or a command.
//
// The CLI never talks to it, or learns its credentials. An adapter is handed
// servers that have only a URL, of a gateway on loopback, and their tools in Include.
type MCPServer struct {
	URL string `json:"url,omitempty"`
	// SSE selects the older transport in place of streamable HTTP.
	SSE     bool              `json:"sse,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`

	Command []string          `json:"command,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// Dir is the command's directory. The default is the agent's.
	Dir string `json:"cwd,omitempty"`

	// Include, unless empty, lists the only tools offered. Exclude lists tools that are not.
	Include []string `json:"include_tools,omitempty"`
	Exclude []string `json:"exclude_tools,omitempty"`
	// Timeout bounds connecting and each call. By default connecting gets a minute, and calls the request's timeout.
	Timeout time.Duration `json:"timeout,omitempty"`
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

// PlainModel reads a model for a CLI that has no setting for effort.
func PlainModel(text string) (Model, error) {
	model, err := SplitModel(text)
	if err == nil && model.Effort != "" {
		err = fmt.Errorf("this CLI has no setting for effort, so it cannot take @%s", model.Effort)
	}
	return model, err
}

func (m Model) String() string {
	if m.Effort == "" {
		return m.Name
	}
	return m.Name + "@" + m.Effort
}
