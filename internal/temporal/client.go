// Package temporal runs a suite's trials on many machines: a workflow drives the scheduler, and activities take the steps.
package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/cli"
)

// protocol is in the names of the task queues, since a workflow can be replayed only by the code that began it.
// It goes up with any change to the workflows, the scheduler or package fleet.
const protocol = "1"

// Settings say where Temporal is. What they leave out comes from its own variables and configuration file.
type Settings struct {
	address, namespace, profile, queue string
	lostAfter                          time.Duration
}

// Declare implements [cli.Backend].
func (s *Settings) Declare(flags *pflag.FlagSet) {
	flags.StringVar(&s.address, "address", "", "Temporal's `host:port` (default $TEMPORAL_ADDRESS, or localhost:7233)")
	flags.StringVar(&s.namespace, "namespace", "", "the `namespace` (default $TEMPORAL_NAMESPACE, or default)")
	flags.StringVar(&s.profile, "profile", "", "the `profile` in Temporal's configuration file (default $TEMPORAL_PROFILE)")
	flags.StringVar(&s.queue, "task-queue", "agentbatch", "the `name` that the task queues of this set of workers start with")
}

// DeclareRun implements [cli.Backend].
func (s *Settings) DeclareRun(flags *pflag.FlagSet) {
	flags.DurationVar(&s.lostAfter, "lost-after", 2*time.Minute, "make an attempt again elsewhere once its worker has been silent this `long`")
}

// Client is a connection to Temporal and to the store.
type Client struct {
	temporal        client.Client
	store           *store
	namespace, stem string
	// storeID is set by [Client.readStoreID].
	storeID   string
	lostAfter time.Duration
	// where names the server in messages.
	where string
	flags map[string]string
}

// Connect implements [cli.Backend].
func (s *Settings) Connect(ctx context.Context, storeAddress string) (cli.Connection, error) {
	if s.lostAfter < 3*shortestBeat {
		return nil, fmt.Errorf("--lost-after: expected %v or more", 3*shortestBeat)
	} else if s.queue == "" {
		return nil, errors.New("--task-queue: this cannot be empty")
	}
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{ConfigFileProfile: s.profile})
	if err != nil {
		return nil, fmt.Errorf("the settings for Temporal: %w", err)
	}
	options.HostPort = cmp.Or(s.address, options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(s.namespace, options.Namespace, client.DefaultNamespace)
	logger := *zerolog.Ctx(ctx)
	if logger.GetLevel() > zerolog.DebugLevel { // it tells of every poll that fails, and we say what matters of that
		logger = logger.Level(zerolog.ErrorLevel)
	}
	options.Logger = log.NewStructuredLogger(slog.New(zerolog.NewSlogHandler(logger)))

	c := &Client{namespace: options.Namespace, stem: s.queue + "-" + protocol, lostAfter: s.lostAfter, where: fmt.Sprintf("Temporal at %s, namespace %s", options.HostPort, options.Namespace)}
	if c.temporal, err = client.DialContext(ctx, options); err != nil {
		return nil, fmt.Errorf("%s: %w", c.where, err)
	}
	if c.store, err = openStore(ctx, storeAddress); err != nil {
		c.temporal.Close()
		return nil, fmt.Errorf("--store: %w", err)
	}
	c.flags = map[string]string{"store": c.store.address, "address": options.HostPort, "namespace": options.Namespace, "task-queue": s.queue}
	if s.profile != "" {
		c.flags["profile"] = s.profile
	}
	return c, nil
}

// Store implements [fleet.Fleet].
func (c *Client) Store() (manifest.Store, string) { return c.store, c.store.dir }

// Flags implements [fleet.Fleet].
func (c *Client) Flags() map[string]string { return c.flags }

// Close implements [cli.Connection].
func (c *Client) Close() {
	c.temporal.Close()
	_ = c.store.bucket.Close() // all has been written
}
