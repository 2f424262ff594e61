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

// changes says what differs, given how many cases differ in each of their own parts.
func changes(first, second origin, cases map[string]int) []string {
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
	for _, part := range []string{"prompt", "checks", "workspace"} {
		if cases[part] > 0 {
			all, named = append(all, part+", in "+terminal.Count(cases[part], "case")), append(named, part)
		}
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
