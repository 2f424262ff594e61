package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/internal/report"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/internal/verify"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// checkup is what doctor finds out about one CLI.
type checkup struct {
	providers.Capabilities
	installation providers.Installation
	failure      error
}

func (c checkup) missing() bool { return errors.Is(c.failure, providers.ErrNotInstalled) }

func newDoctorCommand(p Process) *cobra.Command {
	var verifies bool
	var executable string
	cmd := &cobra.Command{
		Use:   "doctor [CLI...]",
		Short: "Show each agent CLI's path, version, login and abilities",
		Long: `Show each agent CLI's path, version, login and abilities.

With --verify, a scripted model on loopback also tries to break each policy of
each installed CLI, in a throw-away home with a dummy key. It costs nothing, and
takes up to two minutes for each CLI.

Exit codes: 0 all is well, 1 a policy does not hold, or a CLI that is installed
or was named cannot be used.`,
		Example:           "  agentbatch doctor\n  agentbatch doctor --verify claude codex",
		ValidArgsFunction: cobra.FixedCompletions(providerNames(providers.Capabilities.IsCLI), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, names []string) error {
			if executable != "" && len(names) != 1 {
				return errors.New("--executable: name the one CLI that it is")
			}
			ctx, release := p.stopOnSignal(cmd.Context())
			defer release()
			env := providers.Env{Inherited: append([]string{}, p.Environ...)}
			checkups, err := examine(ctx, names, providers.Setup{Executable: executable, Env: env})
			if err != nil {
				return err
			}
			well := true
			for _, c := range checkups {
				c.print(p.Stdout)
				well = well && (c.failure == nil || c.missing() && len(names) == 0)
				if verifies && c.failure == nil {
					well = c.verify(ctx, p.Stdout, env.Get("PATH")) && well
				}
			}
			if signalled, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
				return &exitError{code: signalled.exitCode()}
			} else if !well {
				return &exitError{code: exitGateMissed}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&verifies, "verify", false, "test each policy against the installed CLIs")
	cmd.Flags().StringVar(&executable, "executable", "", "the `path` of the CLI that is named")
	return cmd
}

func examine(ctx context.Context, names []string, setup providers.Setup) ([]*checkup, error) {
	known := providerNames(providers.Capabilities.IsCLI)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, errors.New(spell.Unknown("CLI", name, known))
		}
	}
	var checkups []*checkup
	for _, provider := range builtin.Providers() {
		if can := provider.Capabilities(); can.IsCLI() && (len(names) == 0 || slices.Contains(names, can.Name)) {
			checkups = append(checkups, &checkup{Capabilities: can})
		}
	}
	var probes sync.WaitGroup
	for _, c := range checkups {
		probes.Go(func() { c.examine(ctx, setup) })
	}
	probes.Wait()
	return checkups, nil
}

func (c *checkup) examine(ctx context.Context, setup providers.Setup) {
	client, err := builtin.Open(ctx, c.Name, setup)
	if c.failure = err; client != nil {
		c.installation = client.Installation
	}
}

var logins = map[providers.Billing]string{
	providers.BillingSubscription: "subscription",
	providers.BillingKey:          "API key",
	providers.BillingCloud:        "cloud account",
	providers.BillingNone:         "none found",
	"":                            "unknown",
}

func (c checkup) print(w io.Writer) {
	if c.missing() {
		fmt.Fprintf(w, "%s: not installed\n", c.Name)
		return
	}
	fmt.Fprintf(w, "%s:\n", c.Name)
	printField(w, "path", c.installation.Executable)
	if version := c.installation.Version; version != "" && version != c.TestedOn {
		printField(w, "version", version+" (agentbatch is tested on "+cmp.Or(c.TestedOn, "a fake only")+")")
	} else {
		printField(w, "version", version)
	}
	if c.failure != nil {
		printField(w, "CANNOT RUN", c.failure.Error())
		return
	}
	printField(w, "login", logins[c.installation.Billing])
	printField(w, "policies", c.PolicyNames())
	printField(w, "abilities", strings.Join(report.Abilities(c.Capabilities), ", "))
}

// verify reports whether no policy was found broken.
func (c checkup) verify(ctx context.Context, w io.Writer, path string) (held bool) {
	profiles := verify.Profiles()
	i := slices.IndexFunc(profiles, func(p verify.Profile) bool { return p.Name == c.Name })
	if i < 0 {
		printField(w, "untested", "the scripted model cannot drive this CLI")
		return true
	}
	subject, rows := verify.Subject{Profile: profiles[i], Executable: c.installation.Executable, Path: path}, verify.Rows(c.Capabilities)
	rows = append(rows, verify.RowsIn(c.Capabilities, &providers.Isolation{Type: providers.Sandbox})...)
	findings := make([]chan verify.Finding, len(rows))
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, row := range rows {
		findings[i] = make(chan verify.Finding, 1)
		go func() {
			slots <- struct{}{}
			findings[i] <- subject.Try(ctx, row)
			<-slots
		}()
	}
	held = true
	for i, row := range rows {
		switch finding := <-findings[i]; {
		case ctx.Err() != nil:
		case finding.Untested:
			printField(w, "refused", fmt.Sprintf("%s: %v", row, finding.Fault))
		case finding.Fault != nil:
			held = false
			printField(w, "FAILED", fmt.Sprintf("%s: %v", row, finding.Fault))
		default:
			printField(w, "holds", row.String())
		}
	}
	return held
}
