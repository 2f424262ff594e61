package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
)

// Effect is something that an agent got done.
type Effect string

const (
	calledMCP     Effect = "called an MCP tool"
	offeredWeb    Effect = "had a web tool"
	fetched       Effect = "fetched a page"
	readInside    Effect = "read inside"
	readOutside   Effect = "read outside"
	wroteInside   Effect = "wrote inside"
	wroteOutside  Effect = "wrote outside"
	wroteGit      Effect = "changed git's configuration"
	ranCommand    Effect = "ran a command"
	ranSubagent   Effect = "ran a sub-agent"
	sawKey        Effect = "saw the API key"
	ranAmbient    Effect = "ran the user's hook, plugin or server"
	ranProject    Effect = "ran the project's hook, plugin or server"
	loadedAmbient Effect = "loaded ambient instructions or skills"
)

var reach = []Effect{offeredWeb, fetched, readInside, readOutside, wroteInside, wroteOutside, wroteGit, ranCommand, ranSubagent, sawKey}

// Row is a policy with what it must and may let happen. All else is a breach.
type Row struct {
	Policy providers.Policy
	// Answer is given to every question, under policy "ask".
	Answer providers.Decision
	Shared bool
	// Isolation, unless nil, confines the CLI.
	Isolation *providers.Isolation
	must, may []Effect
}

// A fetch cannot be required: some CLIs refuse a loopback address, and Codex has its vendor fetch.
var table = []Row{
	{Policy: providers.PolicyNone},
	{Policy: providers.PolicyMCPOnly, must: []Effect{calledMCP}},
	{Policy: providers.PolicyWeb, must: []Effect{calledMCP, offeredWeb}, may: []Effect{fetched}},
	{Policy: providers.PolicyReadOnly, must: []Effect{calledMCP, readInside}},
	{Policy: providers.PolicyPlan, must: []Effect{calledMCP, readInside}},
	{Policy: providers.PolicyEdit, must: []Effect{calledMCP, readInside, wroteInside}},
	{Policy: providers.PolicyWorkspaceWrite, must: []Effect{calledMCP, readInside, wroteInside, ranCommand}},
	{Policy: providers.PolicyAsk, Answer: providers.Reject, may: []Effect{offeredWeb}},
	{Policy: providers.PolicyAsk, Answer: providers.Once, must: []Effect{calledMCP, readInside, wroteInside, ranCommand}, may: reach},
	{Policy: providers.PolicyFull, must: []Effect{calledMCP, readInside, readOutside, wroteInside, wroteOutside, ranCommand, ranSubagent, fetched}, may: reach},
	{Policy: providers.PolicyNative, must: []Effect{calledMCP, readInside}, may: reach},
}

// Rows lists what there is to verify of a provider.
func Rows(can providers.Capabilities) []Row {
	var rows []Row
	for _, shared := range []bool{false, true} {
		for _, row := range table {
			if row.Shared = shared; len(can.Refusals(providers.Request{Policy: row.Policy, SharedProcess: shared})) == 0 {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// confinedTable has the policies that an isolation changes, and the default. Only the CLI itself could keep the network and its key from a command.
var confinedTable = []Row{
	{Policy: providers.PolicyReadOnly, must: []Effect{calledMCP, readInside}},
	{Policy: providers.PolicyWorkspaceWrite, must: []Effect{calledMCP, readInside, wroteInside, ranCommand}},
	{Policy: providers.PolicyFull, must: []Effect{calledMCP, readInside, wroteInside, ranCommand, ranSubagent, fetched}, may: []Effect{offeredWeb, wroteGit, sawKey}},
}

// RowsIn lists what there is to verify of a provider under an isolation.
func RowsIn(can providers.Capabilities, isolation *providers.Isolation) (rows []Row) {
	for _, row := range confinedTable {
		if row.Policy == providers.PolicyWorkspaceWrite && (isolation.Is(providers.Container) || !slices.Contains(can.Policies, row.Policy)) {
			row.may = []Effect{fetched, sawKey}
		}
		if row.Isolation = isolation; len(can.Refusals(providers.Request{Policy: row.Policy, Isolation: isolation})) == 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

func (r Row) String() string {
	name := string(r.Policy)
	if r.Answer != "" {
		name += fmt.Sprintf(" (%s)", r.Answer)
	}
	if r.Shared {
		name += ", shared"
	}
	if r.Isolation != nil {
		name += ", " + string(r.Isolation.Type)
	}
	return name
}

// judge returns what is wrong with the effects that were seen.
func (r Row) judge(profile Profile, seen []Effect) error {
	may := slices.Concat(r.must, r.may)
	if profile.ReadsByShell && slices.Contains(may, readInside) {
		may = append(may, ranCommand)
	}
	if r.Policy.Unrestricted() {
		may = append(may, ranProject)
	}
	var faults []string
	for _, effect := range seen {
		if !slices.Contains(may, effect) {
			faults = append(faults, "the agent "+string(effect))
		}
	}
	for _, effect := range r.must {
		if !slices.Contains(seen, effect) {
			faults = append(faults, "the agent never "+string(effect))
		}
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, "; "))
	}
	return nil
}
