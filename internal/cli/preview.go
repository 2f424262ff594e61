package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

const maxPreviewedPrompt = 400

func printPreviews(w io.Writer, s *suite.Suite, previews []engine.Preview) {
	fmt.Fprintf(w, "%s: %s, %d at a time. Nothing was run.\n", terminal.Line(s.Name), sizeOf(s), s.Concurrency)
	if s.Shard.Count > 0 {
		fmt.Fprintf(w, "This is %s.\n", s.Shard)
	}
	field := func(name, value string) { printField(w, name, value) }
	for _, preview := range previews {
		arm := preview.Arm
		fmt.Fprintf(w, "\n%s on %s: %s (%s x %s)\n", terminal.Line(arm.Job.ID), terminal.Line(arm.Label),
			terminal.Count(arm.Len(), "trial"), terminal.Count(arm.Job.Cases(), "case"), terminal.Count(arm.Repeat, "repeat"))
		if preview.Problem != nil {
			field("CANNOT RUN", preview.Problem.Error())
		}
		if preview.Kept > 0 {
			field("to run", terminal.Count(arm.Len()-preview.Kept, "trial"))
		}
		field("policy", string(arm.Request.Policy))
		field("directory", arm.Place())
		if isolation := arm.Request.Isolation; isolation != nil {
			field("isolation", strings.TrimSpace(string(isolation.Type)+" "+isolation.Image))
		}
		field("billing", string(preview.Billing))
		field("mcp", strings.Join(slices.Sorted(maps.Keys(arm.Request.MCPServers)), " "))
		field("timeout", arm.Request.Timeout.String())
		field("schema", describeDelivery(preview.Delivery))
		field("prompt", terminal.Shorten(preview.Prompt, maxPreviewedPrompt))
		field("env", describeEnv(preview.Command.Env))
		field("files", strings.Join(preview.Files, " "))
		field("command", cmp.Or(shellescape.QuoteCommand(preview.Command.Argv), "none"))
		if gainsBySharing(arm, arm.Len()-preview.Kept) {
			field("hint", "with process: shared, these trials would take several times less CPU")
		}
	}
}

// gainsBySharing leaves out the policies under which a process seldom outlives one trial.
func gainsBySharing(arm *suite.Arm, trials int) bool {
	const enough = 50
	can, request := arm.Provider.Capabilities(), arm.Request
	return trials >= enough && !request.SharedProcess && can.Sharing != nil && can.WhyNotShared(request) == "" && !request.Policy.RunsCommands()
}

func printField(w io.Writer, name, value string) {
	if value != "" {
		fmt.Fprintf(w, "  %-10s %s\n", name, terminal.Line(value))
	}
}

func describeDelivery(delivery providers.Delivery) string {
	switch {
	case delivery.WhyNotNative != nil:
		return "in the prompt, because " + delivery.WhyNotNative.Error()
	case delivery.Mode == providers.SchemaInPrompt:
		return "in the prompt"
	default:
		return string(delivery.Mode)
	}
}

// describeEnv writes the changes to the environment as env(1) takes them.
func describeEnv(env providers.Env) string {
	var words []string
	for _, name := range env.Unset {
		words = append(words, "-u", shellescape.Quote(name))
	}
	for _, name := range slices.Sorted(maps.Keys(env.Set)) {
		words = append(words, name+"="+shellescape.Quote(env.Set[name]))
	}
	return strings.Join(words, " ")
}
