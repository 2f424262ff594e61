package qwen

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/acpclient"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// modelInID matches how a model is named over ACP, as in "$runtime|openai|qwen3-coder(openai)".
var modelInID = regexp.MustCompile(`^(?:\$runtime\|[^|]*\|)?(.*)\([\w-]+\)$`)

func (a *agent) share(request providers.Request) providers.Session {
	tools := toolsFor(request)
	session := &acpclient.Session{Request: request, Quirks: acpclient.Quirks{
		Decides: request.Policy == providers.PolicyReadOnly || request.Policy == providers.PolicyEdit,
		Name:    toolAskedAbout,
		Explain: func(_ gjson.Result, result *providers.Result, failure *providers.Error) *providers.Error {
			result.Model = modelInID.ReplaceAllString(result.Model, "$1")
			return failure
		},
		Allows: func(tool string) bool {
			return tools == nil || slices.Contains(tools, tool) || len(request.MCPServers) > 0 && strings.HasPrefix(tool, "mcp__")
		},
	}}
	session.Request.SystemPrompt, session.Request.Model = "", providers.Model{} // the plan has them
	return a.Pool.Open(request, acpclient.Service(a.cli.Launcher, a.Plan), func(seat *driver.Seat) driver.Visit {
		session.Seat = seat
		return session
	})
}

// toolAskedAbout goes by the input, since a question has no tool's name. Only these tools ask, inside the directory.
func toolAskedAbout(kind string, input gjson.Result) string {
	switch {
	case kind == "edit" && input.Get("old_string").Exists():
		return "edit"
	case kind == "edit":
		return "write_file"
	case kind == "search" && input.Get("pattern").Exists():
		return "glob"
	case kind == "read":
		return "read_file"
	}
	return ""
}

// hasConfiguration reports whether Qwen would take something from a directory. Only a process
// that was planned for that very directory is kept from it.
func hasConfiguration(dir string) bool {
	return len(driver.Upward(dir, ".qwen", ".env")) > 0 || slices.ContainsFunc(driver.Under(dir, ".agents", ".mcp.json"), driver.Exists)
}
