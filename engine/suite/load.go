package suite

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/schema"
)

const (
	defaultConcurrency = 4
	maxTrials          = 10_000_000
)

// Options say what a job file may use, and what the caller changes in it.
type Options struct {
	// Providers are those that the file may name.
	Providers []providers.Provider
	// Environ, unless nil, is checked for every ${NAME} that the trials need.
	Environ  []string
	Select   Selection
	Override Overrides
	// Earlier are the scopes of the run that is being resumed. Their trials stay in it.
	Earlier []Scope
	Shard   Shard
}

// Overrides beat everything in the file. A zero value changes nothing.
type Overrides struct {
	Providers   []string
	Repeat      int
	Concurrency int
	Vars        map[string]string
}

// orAsBegun fills in what a resumed run is not told again from how it was begun, so that it goes on as the same run.
func (o Overrides) orAsBegun(earlier []Scope) Overrides {
	if len(o.Vars) == 0 {
		o.Vars = nil // as it is once stored
	}
	if len(earlier) == 0 {
		return o
	}
	if o.Repeat = cmp.Or(o.Repeat, earlier[0].Repeat); len(o.Providers) == 0 {
		o.Providers = earlier[0].Providers
	}
	if last := earlier[len(earlier)-1].Vars; o.Vars == nil && !strings.Contains(fmt.Sprint(last), secret.Mask) {
		o.Vars = last
	}
	return o
}

type loader struct {
	Options
	// asked are the overrides that this invocation was given itself.
	asked  Overrides
	suite  *Suite
	faults Faults

	// literal takes every template as plain text.
	literal         bool
	usdAt, tokensAt position
	defaults        layer
	entries         map[string]*entry
	// used holds the names of the variables that some template reads.
	used    map[string]bool
	aliased map[*yaml.Node]bool

	templates     map[position]*template
	promptFiles   map[string]*template
	inlineSchemas map[position]*schema.Schema
	schemaFiles   map[string]*schema.Schema
	inlineCases   map[position]*caseSet
	caseFiles     map[caseFile]*caseSet
	directories   map[string]*bool
}

// Load reads a job file and all that it names. The error is of type [Faults].
func Load(path string, options Options) (*Suite, error) {
	return load(path, options, func(l *loader) {
		if s, ok := l.read(flag(path), textFile{path: path, limit: maxFileSize}); ok {
			l.hide(path)
			if root, ok := l.parseYAML(s); ok {
				l.top(root)
			}
		}
	})
}

func load(path string, options Options, read func(*loader)) (*Suite, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, Faults{{File: path, Message: err.Error()}}
	}
	l := &loader{
		Options: options,
		suite: &Suite{
			Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)),
			Path: path, Dir: dir, Shard: options.Shard, Concurrency: defaultConcurrency, Inputs: map[string]string{},
			Hidden: map[string]bool{}, contents: map[string]string{},
		},
		entries: map[string]*entry{}, used: map[string]bool{}, aliased: map[*yaml.Node]bool{},
		templates: map[position]*template{}, promptFiles: map[string]*template{},
		inlineSchemas: map[position]*schema.Schema{}, schemaFiles: map[string]*schema.Schema{},
		inlineCases: map[position]*caseSet{}, caseFiles: map[caseFile]*caseSet{}, directories: map[string]*bool{},
	}
	l.asked, l.Override = options.Override, options.Override.orAsBegun(options.Earlier)
	l.suite.Scopes = append(slices.Clone(options.Earlier), Scope{Selection: options.Select, Providers: l.Override.Providers, Repeat: l.Override.Repeat, Vars: l.Override.Vars})
	read(l)
	if len(l.faults) > 0 {
		return nil, l.faults.tidy(path)
	}
	if options.Shard.Count > 0 {
		l.suite.deal()
	}
	return l.suite, nil
}

func (l *loader) top(root node) {
	var jobs node
	readers := map[string]func(node){
		"name":        func(n node) { l.suite.Name, _ = l.word(n) },
		"description": func(n node) { l.suite.Description, _ = l.text(n) },
		"concurrency": func(n node) { l.suite.Concurrency, _ = l.count(n) },
		"budget":      l.budget,
		"defaults":    func(n node) { l.defaults = l.layer(n, "", declarations, nil) },
		"providers":   l.readEntries,
		"jobs":        func(n node) { jobs = n },
	}
	for key, value := range l.pairs(root) {
		_, isSetting := declarations[key.Value]
		switch read, known := readers[key.Value]; {
		case known:
			read(value)
		case isSetting && key.Value != "provider":
			l.fault(key.at(), `%q belongs in a job or under "defaults"`, key.Value)
		case !strings.HasPrefix(key.Value, "x-"):
			l.unknownKey(key, sortedKeys(readers))
		}
	}
	l.linkEntries()

	switch {
	case jobs.Node == nil && len(l.faults) == 0:
		l.fault(root.at(), `the file has no "jobs"`)
	case jobs.Node == nil:
	case jobs.Kind != yaml.SequenceNode:
		l.mismatch(jobs, "a list of jobs")
	case len(jobs.Content) == 0:
		l.fault(jobs.at(), "there are no jobs here, so nothing would run")
	default:
		l.jobs(jobs)
	}
}

func (l *loader) jobs(list node) {
	lines := map[string]int{}
	for _, n := range list.items() {
		if n.Kind != yaml.MappingNode {
			l.mismatch(n, "a job")
			continue
		}
		job := &Job{}
		own := l.layer(n, "", declarations, map[string]func(node){"id": func(n node) {
			job.ID, _ = l.word(n)
			if line, taken := lines[job.ID]; taken {
				l.fault(n.at(), "job id %q is already used on line %d", job.ID, line)
			}
			lines[job.ID] = n.Line
		}})
		if _, ok := n.field("id"); !ok && !own.sets("id") {
			l.fault(n.at(), `this job has no "id"`)
		}
		l.resolve(job, own, n.at())
		l.suite.Jobs = append(l.suite.Jobs, job)
	}
	for _, arm := range l.suite.Arms() {
		l.checkShadows(arm.settings)
	}
	if len(l.faults) == 0 { // otherwise a name may be missing only because of a fault
		l.checkForcedVars()
		l.choose()
		l.checkBudget()
	}
	l.checkEnviron()
	l.suite.Concurrency = cmp.Or(l.Override.Concurrency, l.suite.Concurrency)
	if l.suite.number(); l.suite.trials > maxTrials {
		l.fault(list.at(), "this makes %d trials, and the limit is %d", l.suite.trials, maxTrials)
	}
}
