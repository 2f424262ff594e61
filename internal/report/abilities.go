package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/agentbatch/agentbatch/providers"
)

// Abilities names what a provider can do besides its policies.
func Abilities(can providers.Capabilities) []string {
	var names []string
	for _, ability := range abilities {
		if ability.has(can) {
			names = append(names, ability.name)
		}
	}
	return names
}

var abilities = []struct {
	name string
	has  func(providers.Capabilities) bool
}{
	{"native schema", func(c providers.Capabilities) bool { return c.Schema == providers.SchemaNative }},
	{"MCP servers", func(c providers.Capabilities) bool { return c.MCP }},
	{"skills", func(c providers.Capabilities) bool { return c.Skills }},
	{"inherit", providers.Capabilities.Inherits},
	{"sessions", func(c providers.Capabilities) bool { return c.Sessions }},
	{"shared process", func(c providers.Capabilities) bool { return c.Sharing != nil || c.InProcess }},
	{"live events", func(c providers.Capabilities) bool { return c.Streams }},
	{"tokens", func(c providers.Capabilities) bool { return c.CountsTokens }},
	{"cost", func(c providers.Capabilities) bool { return c.ReportsCost }},
	{"auth", func(c providers.Capabilities) bool { return c.ChoosesAuth }},
}

// AbilitiesTable writes the manual's table of providers, in Markdown.
func AbilitiesTable(w io.Writer, all []providers.Provider) {
	row := func(name string, cell func(providers.Capabilities) string) {
		fmt.Fprint(w, "| ", name)
		for _, provider := range all {
			fmt.Fprint(w, " | ", cell(provider.Capabilities()))
		}
		fmt.Fprintln(w, " |")
	}
	mark := func(able bool) string { return map[bool]string{true: "yes", false: "–"}[able] }

	row("", func(c providers.Capabilities) string { return "`" + c.Name + "`" })
	row("---", func(providers.Capabilities) string { return "---" })
	row("tested on", func(c providers.Capabilities) string {
		switch {
		case c.TestedOn != "":
			return "real: " + c.TestedOn
		case c.IsCLI():
			return "a fake only"
		default:
			return "no CLI"
		}
	})
	for _, policy := range providers.Policies() {
		row("policy `"+string(policy)+"`", func(c providers.Capabilities) string {
			able := slices.Contains(c.Policies, policy)
			if able && c.PolicyOr("") == policy {
				return "default"
			}
			if c.Isolating != nil && slices.Contains(c.Isolating.Policies, policy) {
				return "if confined"
			}
			return mark(able)
		})
	}
	for _, ability := range abilities {
		row(ability.name, func(c providers.Capabilities) string { return mark(ability.has(c)) })
	}
}
