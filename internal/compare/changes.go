package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/terminal"
)

// origin is how an arm's answers were made.
type origin struct {
	cli, models, policy string
	settings            map[string]string
}

func describe(s *side, a *arm) origin {
	program := s.Run.Providers[a.provider]
	o := origin{cli: program.Use, models: strings.Join(slices.Sorted(maps.Keys(a.models)), " and ")}
	if program.Version != nil {
		o.cli += " " + strings.Join(append(program.EarlierVersions, *program.Version), " then ")
	}
	for _, group := range s.Summary.Groups {
		if group.Job == a.job && group.Provider == a.provider {
			o.policy, o.settings = string(group.Policy), group.Settings
		}
	}
	return o
}

// changes says what differs, given how many cases have another prompt and other checks.
func changes(first, second origin, prompts, checks int) []string {
	all := []string{}
	named := []string{"use", "policy"}
	if first.models != second.models {
		named = append(named, "model")
	}
	for _, c := range [][3]string{{"CLI", first.cli, second.cli}, {"model", first.models, second.models}, {"policy", first.policy, second.policy}} {
		if c[1] != c[2] {
			all = append(all, fmt.Sprintf("%s: %s -> %s", c[0], cmp.Or(c[1], "unknown"), cmp.Or(c[2], "unknown")))
		}
	}
	if prompts > 0 {
		all = append(all, "prompt, in "+terminal.Count(prompts, "case"))
	}
	if checks > 0 {
		all = append(all, "checks, in "+terminal.Count(checks, "case"))
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(first.settings)), maps.Keys(second.settings))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if first.settings[name] != second.settings[name] && !slices.Contains(named, name) {
			all = append(all, "setting: "+name)
		}
	}
	return all
}
