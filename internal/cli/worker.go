package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

var allowances = []struct {
	kind fleet.Kind
	help string
}{
	{fleet.Policy, "a `policy` besides none, mcp-only, read-only, plan and edit, such as full or sandbox:full"},
	{fleet.Command, "a `command` line of a provider, setup, run check or MCP server, such as 'go test *' or 'sandbox:*'"},
	{fleet.Secret, "the `name` of one of this worker's variables that a job may read as ${NAME}"},
	{fleet.Env, "the `name` of a variable that a job may set"},
	{fleet.Server, "the `URL` of an MCP server"},
	{fleet.Image, "a container's `image`"},
	{fleet.Path, "a `path` of this machine that an isolation may mount; ~ also allows inherit: [user]"},
}

// everyonesVariable matches those that any program needs of the worker's environment.
var everyonesVariable = regexp.MustCompile(`^(?:PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LC_\w+|XDG_\w+|(?i:(?:https?|all|no)_proxy)|` +
	`SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS|DOCKER_(?:HOST|CONTEXT)|CONTAINERS_\w*CONF|SCREENDIR)$`)

type workerFlags struct {
	name           string
	slots          int
	served, passed []string
	accounts       map[string]string
	allowed        map[fleet.Kind]*[]string
}

func newWorkerCommand(p Process) *cobra.Command {
	f := workerFlags{allowed: map[fleet.Kind]*[]string{}}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Serve this machine's agent CLIs, on its own logins",
		Long: `Serve this machine's agent CLIs, on its own logins, to the runs that are submitted.

By default a job can have an agent read and edit its own directory, and no more.
Each --allow flag can be repeated, and in its value * stands for anything.

A first signal lets the attempts under way finish. A second hands them back.`,
		Example: `  agentbatch-temporal worker --store s3://bucket --concurrency 8 --account claude=team-a
  agentbatch-temporal worker --store /mnt/shared --allow-policy sandbox:full --allow-command 'sandbox:*'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			worker, offer, err := f.worker(cmd.Context(), p)
			if err != nil {
				return err
			}
			connection, err := p.connect(cmd.Context(), nil)
			if err != nil {
				return err
			}
			defer connection.Close()
			worker.Store, _ = connection.Store()
			ctx, accepting := untilSignalled(cmd.Context())
			defer worker.Close(ctx)
			return connection.Serve(ctx, accepting, worker, offer)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.slots, "concurrency", 4, "make at most `N` attempts at once")
	flags.StringSliceVar(&f.served, "provider", nil, "serve only these `names` (default: each CLI that is logged in, and acp, command and echo)")
	flags.StringToStringVar(&f.accounts, "account", nil, "name a provider's account, as `provider=name`; workers with one name pause together, and so do those with none")
	flags.StringVar(&f.name, "name", "", "the `name` that results have of this worker (default HOST-PID)")
	for _, allowance := range allowances {
		f.allowed[allowance.kind] = flags.StringArray("allow-"+string(allowance.kind), nil, "allow "+allowance.help)
	}
	flags.StringSliceVar(&f.passed, "pass-env", nil, "let every agent and command inherit the variables with these `names`")
	return cmd
}

func (f *workerFlags) check() error {
	var faults []error
	if f.slots < 1 || f.slots > fleet.MaxConcurrency {
		faults = append(faults, fmt.Errorf("--concurrency: expected a whole number from 1 to %d, found %d", fleet.MaxConcurrency, f.slots))
	}
	known := providerNames(func(providers.Capabilities) bool { return true })
	for _, name := range slices.Concat(f.served, slices.Sorted(maps.Keys(f.accounts))) {
		if !slices.Contains(known, name) {
			faults = append(faults, errors.New(spell.Unknown("provider", name, known)))
		}
	}
	var policies []string
	for _, policy := range providers.Policies() {
		policies = append(policies, string(policy))
	}
	for _, pattern := range *f.allowed[fleet.Policy] {
		if name := strings.TrimPrefix(strings.TrimPrefix(pattern, "sandbox:"), "docker:"); name != "*" && !slices.Contains(policies, name) {
			faults = append(faults, errors.New("--allow-policy: "+spell.Unknown("policy", name, policies)))
		}
	}
	return errors.Join(faults...)
}

func (f *workerFlags) worker(ctx context.Context, p Process) (*engine.Worker, fleet.Offer, error) {
	if err := f.check(); err != nil {
		return nil, fleet.Offer{}, err
	}
	host, _ := os.Hostname()
	w := &engine.Worker{Name: cmp.Or(f.name, fmt.Sprint(host, "-", os.Getpid())), Logins: f.accounts, Terms: fleet.Terms{}, Environ: append([]string{}, p.Environ...)}
	for kind, patterns := range f.allowed {
		w.Terms[kind] = slices.Sorted(slices.Values(*patterns))
	}
	w.Inherited = func(provider providers.Provider) []string {
		return slices.DeleteFunc(slices.Clone(w.Environ), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return !f.passes(name, provider.Capabilities())
		})
	}
	versions, err := f.findProviders(ctx, w)
	if err != nil {
		return nil, fleet.Offer{}, err
	}
	secrets := w.Terms.SecretsIn(w.Environ)
	crew := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q", versions, programsOn(providers.Env{Inherited: w.Environ}.Get("PATH")), w.Logins, w.Terms, secrets, slices.Sorted(slices.Values(f.passed)))))
	return w, fleet.Offer{Name: w.Name, Crew: crew, Slots: f.slots}, nil
}

// programsOn names those on a PATH, since a worker that lacks one cannot stand in for one that has it.
func programsOn(searchPath string) (names []string) {
	for _, dir := range filepath.SplitList(searchPath) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *workerFlags) passes(name string, can providers.Capabilities) bool {
	// Temporal's key is named like a model's.
	forModel := can.Variables != nil && can.Variables.MatchString(name) && !strings.HasPrefix(name, "TEMPORAL_")
	return forModel || everyonesVariable.MatchString(name) || slices.ContainsFunc(f.passed, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

// findProviders gives the worker those that it serves, and returns their versions and sources of billing.
func (f *workerFlags) findProviders(ctx context.Context, w *engine.Worker) (versions []string, err error) {
	all := slices.DeleteFunc(builtin.Providers(), func(provider providers.Provider) bool {
		return len(f.served) > 0 && !slices.Contains(f.served, provider.Capabilities().Name)
	})
	checkups := make([]checkup, len(all))
	var probes sync.WaitGroup
	for i, provider := range all {
		if checkups[i].Capabilities = provider.Capabilities(); checkups[i].IsCLI() {
			probes.Go(func() {
				checkups[i].examine(ctx, providers.Setup{Env: providers.Env{Inherited: w.Inherited(provider)}})
			})
		}
	}
	probes.Wait()
	log, named := zerolog.Ctx(ctx), len(f.served) > 0
	for i, c := range checkups {
		switch {
		case named && c.failure != nil && !c.missing(): // one that is missing may be in an image
			err = errors.Join(err, fmt.Errorf("provider %s: %w", c.Name, c.failure))
		case !named && c.missing():
		case !named && (c.failure != nil || c.installation.Billing == providers.BillingNone):
			log.Warn().Str("provider", c.Name).Err(cmp.Or(c.failure, errors.New("it has no login or key"))).Msg("not served")
		default:
			w.Providers, versions = append(w.Providers, all[i]), append(versions, fmt.Sprint(c.Name, " ", c.installation.Version, " ", c.installation.Billing))
			if c.IsCLI() {
				log.Info().Str("provider", c.Name).Str("version", c.installation.Version).Str("account", f.accounts[c.Name]).Msg("serving")
			}
		}
	}
	return versions, err
}

// untilSignalled returns a context that the second signal ends, and one that the first does.
func untilSignalled(ctx context.Context) (alive, accepting context.Context) {
	alive, abort := context.WithCancel(ctx)
	accepting, drain := context.WithCancel(alive)
	received := make(chan os.Signal, 2)
	signal.Notify(received, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		<-received
		zerolog.Ctx(ctx).Warn().Msg("finishing the attempts under way; a second signal hands them back")
		drain()
		<-received
		signal.Stop(received)
		abort()
	}()
	return alive, accepting
}
