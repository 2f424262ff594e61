package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

const mostCompletions = 1000

// offers gathers the names that begin as the user has typed.
type offers struct {
	typed string
	names []string
}

func (o *offers) add(name string) {
	if strings.HasPrefix(name, o.typed) && len(o.names) < mostCompletions && terminal.Line(name) == name && !slices.Contains(o.names, name) {
		o.names = append(o.names, name)
	}
}

func completeFlag(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func completeJobFile(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}

func completeRun(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func completeTrial(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return completeRun(cmd, args, typed)
	}
	found := offers{typed: typed}
	if view, err := openRun(nil); err == nil {
		defer view.Close()
		_ = view.EachJSON(func(result []byte) error {
			found.add(gjson.GetBytes(result, "id").Str)
			return nil
		})
	}
	return found.names, cobra.ShellCompDirectiveNoFileComp
}

// completeSelection offers the names in the job file that has been typed.
func completeSelection(cmd *cobra.Command) {
	for flag, offer := range map[string]func(*suite.Arm, *offers){
		"job":      func(arm *suite.Arm, o *offers) { o.add(arm.Job.ID) },
		"provider": func(arm *suite.Arm, o *offers) { o.add(arm.Label) },
		"case": func(arm *suite.Arm, o *offers) {
			for id := range arm.Job.CaseIDs {
				o.add(id)
			}
		},
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			found := offers{typed: typed}
			if s, err := suite.Load(ofTwo(args, 0), suite.Options{Providers: builtin.Providers()}); err == nil {
				for _, arm := range s.Arms() {
					offer(arm, &found)
				}
			}
			return found.names, cobra.ShellCompDirectiveNoFileComp
		})
	}
}

// completeGroups offers the jobs and providers of the run that has been typed.
func completeGroups(cmd *cobra.Command) {
	for _, flag := range []string{"job", "provider"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			found, before := offers{typed: typed}, typed[:strings.LastIndexByte(typed, ',')+1]
			if view, err := openRun(args); err == nil {
				defer view.Close()
				for _, group := range view.Summary.Groups {
					if group.Job != "" {
						found.add(before + map[string]string{"job": group.Job, "provider": group.Provider}[flag])
					}
				}
			}
			return found.names, cobra.ShellCompDirectiveNoFileComp
		})
	}
}

func providerNames(wanted func(providers.Capabilities) bool) (names []string) {
	for _, provider := range builtin.Providers() {
		if can := provider.Capabilities(); wanted(can) {
			names = append(names, can.Name)
		}
	}
	return names
}
