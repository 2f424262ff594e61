package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/tempdir"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/schema"
)

// pageSize is about how many bytes of orders make one object.
const pageSize = 128 << 10

// Shipment lists the pages of a run's orders.
type Shipment struct {
	// Labels name the providers of the outline's arms, of which the first Arms are no judges.
	Labels []string
	Arms   int
	Pages  []Page
}

// Page is an object of orders in ascending order, one to a line.
type Page struct {
	First  int
	Digest manifest.Digest
}

// Shipper puts a suite's trials in a store, and each of their files once.
type Shipper struct {
	Store manifest.Store
	Suite *suite.Suite
	Root  *workspace.Root
	// Extra are more paths that every trial gets. With none, a program gets the whole directory that it is in.
	Extra []string
	// Without are paths that no archive has.
	Without []string
	// Shipment is complete after [Shipper.Flush].
	Shipment Shipment

	files map[string]manifest.Digest
	// shareable holds the directories that have been looked over.
	shareable map[string]bool
	sources   map[workspace.Source]manifest.Digest
	schemas   map[*schema.Schema]manifest.Digest
	page      bytes.Buffer
}

// once remembers what has succeeded.
func once[K comparable, V any](done *map[K]V, key K, do func() (V, error)) (value V, err error) {
	value, known := (*done)[key]
	if known {
		return value, nil
	}
	if *done == nil {
		*done = map[K]V{}
	}
	if value, err = do(); err == nil {
		(*done)[key] = value
	}
	return value, err
}

// Sample returns the order for an arm's first trial, without its workspace.
func (s *Shipper) Sample(ctx context.Context, trial suite.Trial) (Order, error) {
	return s.order(ctx, Task{Trial: trial}, s.Extra...)
}

// Add ships a task. Ordinals must ascend.
func (s *Shipper) Add(ctx context.Context, ordinal int, task Task, source workspace.Source) error {
	task.Trial.Agent, task.Trial.Request.MCPServers = suite.Agent{}, nil // they are in the outline
	order, err := s.order(ctx, task)
	if err != nil {
		return err
	}
	if source != (workspace.Source{}) {
		order.Workspace, err = once(&s.sources, source, func() (manifest.Digest, error) {
			return PutWritten(s.Store, func(w io.Writer) error { return s.Root.Export(ctx, source, w) })
		})
		if err != nil {
			return fmt.Errorf("the workspace of %s: %w", task.Trial.ID, err)
		}
	}
	if s.page.Len() == 0 {
		s.Shipment.Pages = append(s.Shipment.Pages, Page{First: ordinal})
	}
	fmt.Fprint(&s.page, ordinal, " ")
	if err := encode(&s.page, order); err != nil || s.page.Len() < pageSize {
		return err
	}
	return s.Flush()
}

// Flush stores the last page.
func (s *Shipper) Flush() (err error) {
	if s.page.Len() > 0 {
		s.Shipment.Pages[len(s.Shipment.Pages)-1].Digest, err = s.Store.Put(&s.page)
		s.page.Reset()
	}
	return err
}

func (s *Shipper) order(ctx context.Context, task Task, extra ...string) (Order, error) {
	order := Order{Task: task, Files: map[string]manifest.Digest{}}
	if w := &order.Trial.Workspace; w.Git != "" { // its URL may hold a token
		w.Git = "the archive"
	}
	paths, homes := s.filesOf(&order.Trial)
	if len(s.Extra) == 0 {
		for _, dir := range homes {
			if _, err := once(&s.shareable, dir, func() (bool, error) { return true, s.Root.Unshared(ctx, dir, s.Without...) }); err != nil {
				return order, fmt.Errorf("job %s may use any file of %s, but %w; say what the workers get with --ship, once for each file or directory", task.Trial.Job, dir, err)
			}
		}
		extra = homes
	}
	for _, path := range append(paths, extra...) {
		digest, err := once(&s.files, path, func() (manifest.Digest, error) { return s.pack(path) })
		if err != nil {
			return order, fmt.Errorf("job %s: %w", task.Trial.Job, err)
		} else if digest != "" {
			order.Files[path] = digest
		}
	}
	order.Trial.Judges = slices.Clone(order.Trial.Judges)
	for _, request := range requestsOf(&order.Trial) {
		var parts Parts
		var err error
		if parts.Options, err = encodeOptions(request.Options); err == nil && request.Schema != nil {
			parts.Schema, err = once(&s.schemas, request.Schema, func() (manifest.Digest, error) { return s.Store.Put(strings.NewReader(request.Schema.String())) })
		}
		if err != nil {
			return order, err
		}
		order.Parts, request.Schema, request.Options = append(order.Parts, parts), nil, nil
	}
	return order, nil
}

// filesOf lists all of this machine's that a trial names, and the directories in which its programs may look for more.
func (s *Shipper) filesOf(trial *suite.Trial) (paths, homes []string) {
	for _, path := range pathsOf(trial) {
		paths = append(paths, *path)
	}
	for _, word := range wordsOf(trial) {
		name, inSuite := tempdir.Below(s.Suite.Dir, *word)
		if !inSuite && s.Suite.Inputs[filepath.ToSlash(name)] == "" {
			continue
		}
		if paths = append(paths, *word); isProgram(*word) && inSuite {
			homes = append(homes, s.Suite.Dir)
		} else if isProgram(*word) {
			homes = append(homes, filepath.Dir(*word))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(trial.Request.MCPServers)) {
		if dir := trial.Request.MCPServers[name].Dir; dir != "" {
			homes = append(homes, dir)
		}
	}
	for _, command := range commandsOf(*trial) {
		if command.UsesSuiteDir() {
			paths, homes = append(paths, command.SuiteFiles(s.Suite.Dir)...), append(homes, s.Suite.Dir)
		}
	}
	return paths, homes
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (check.IsScript(path) || info.Mode()&0o100 != 0)
}

// pack gives no digest for a path that is not there, such as that of an output.
func (s *Shipper) pack(path string) (manifest.Digest, error) {
	if info, _ := os.Stat(path); info == nil {
		return "", nil
	}
	return PutWritten(s.Store, func(w io.Writer) error {
		return workspace.Pack(w, path, filepath.Base(path), workspace.NoLinks, s.Without...)
	})
}

// commandsOf returns those that run in the trial's directory, under its isolation.
func commandsOf(trial suite.Trial) (commands []check.Command) {
	if len(trial.Agent.Command) > 0 {
		commands = append(commands, check.Command{Argv: trial.Agent.Command})
	}
	if setup := trial.Workspace.Setup; setup != nil {
		commands = append(commands, *setup)
	}
	for _, c := range trial.Checks {
		if c.Kind == check.Run {
			commands = append(commands, check.Command{Shell: c.Value, Argv: c.Argv})
		}
	}
	return commands
}
