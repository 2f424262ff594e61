package fleet

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
)

// Task is a trial with all that a step of it needs.
type Task struct {
	Trial suite.Trial
	// Source is the commit that its workspace begins as, or the digest of the directory.
	Source string
	// Earlier is what an earlier invocation has left, and Digests what a result is made from.
	Earlier *manifest.Result
	Digests manifest.Digests
}

// Outline is what a worker needs to say which of a run's arms it serves.
type Outline struct {
	// Nonce has the workers look afresh at each invocation.
	Nonce    string
	SuiteDir string
	// Hidden are the paths that no confined command may see, even inside a mount.
	Hidden []string
	Keep   suite.Keep
	// Arms has the suite's, and then as many as there are Judges.
	Arms   []Arm
	Judges int
}

// Arm is a job on a provider, or a judge.
type Arm struct {
	Prices suite.Prices
	// Sample is its first trial, and the only one that has the agent.
	Sample Order
}

// Order is a task as it travels. Its paths are the submitter's.
type Order struct {
	Task
	// Parts has what JSON cannot hold of each of the trial's requests.
	Parts []Parts
	// Workspace is an archive of its source. Files has one for each path, to be unpacked in the directory above that.
	Workspace manifest.Digest            `json:",omitempty"`
	Files     map[string]manifest.Digest `json:",omitempty"`
}

// Parts are a request's schema and options.
type Parts struct {
	Schema  manifest.Digest `json:",omitempty"`
	Options json.RawMessage `json:",omitempty"`
}

// requestsOf returns the agent's, and then each judge's.
func requestsOf(trial *suite.Trial) []*providers.Request {
	requests := []*providers.Request{&trial.Request}
	for i := range trial.Judges {
		requests = append(requests, &trial.Judges[i].Request)
	}
	return requests
}

// encodeOptions leaves out what is not set, since raw JSON would come back as a null that is.
func encodeOptions(options providers.Options) (json.RawMessage, error) {
	if options == nil || reflect.ValueOf(options).IsZero() {
		return nil, nil
	}
	text, err := json.Marshal(options)
	set := slices.DeleteFunc(rawjson.ParseObject(string(text)), func(m rawjson.Member) bool { return m.Value == "null" })
	return json.RawMessage(set.String()), err
}

func decodeOptions(text json.RawMessage, can providers.Capabilities) (providers.Options, error) {
	if can.Options == nil || text == nil {
		return can.Options, nil
	}
	options := reflect.New(reflect.TypeOf(can.Options))
	err := json.Unmarshal(text, options.Interface())
	return options.Elem().Interface().(providers.Options), err
}

// pathsOf points to each path of a trial that can only be one of the submitter's files.
func pathsOf(trial *suite.Trial) (paths []*string) {
	for i := range trial.Checks {
		for j := range trial.Checks[i].Copy {
			paths = append(paths, &trial.Checks[i].Copy[j].From)
		}
	}
	for _, request := range requestsOf(trial) {
		for i := range request.Skills {
			paths = append(paths, &request.Skills[i])
		}
		if request.Options == nil {
			continue
		}
		for _, value := range reflect.ValueOf(request.Options).Fields() {
			files, _ := reflect.TypeAssert[[]providers.Path](value)
			for i := range files {
				paths = append(paths, (*string)(&files[i]))
			}
		}
	}
	return paths
}

// wordsOf points to each word of a trial that may be one of the submitter's files, or else one of the worker's.
func wordsOf(trial *suite.Trial) []*string {
	words := []*string{&trial.Agent.Executable}
	add := func(argv []string) {
		for i := range argv {
			words = append(words, &argv[i])
		}
	}
	add(trial.Agent.Command)
	for _, server := range trial.Request.MCPServers {
		add(server.Command)
	}
	if isolation := trial.Request.Isolation; isolation != nil {
		for i, mount := range isolation.Mounts {
			if !mount.Writable {
				words = append(words, &isolation.Mounts[i].Path)
			}
		}
	}
	return slices.DeleteFunc(words, func(word *string) bool { return !filepath.IsAbs(*word) })
}
