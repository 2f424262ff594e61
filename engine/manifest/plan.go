package manifest

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/internal/stats"
	"github.com/agentbatch/agentbatch/providers"
)

// Run describes a run, and holds what is needed to repeat it.
type Run struct {
	ID          string `json:"id"`
	Suite       string `json:"suite"`
	Description string `json:"description,omitempty"`
	// Complete says that no trial was skipped, and errors are within every gate.
	Complete  bool       `json:"complete"`
	StartedAt time.Time  `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at"`
	// Invocations is 1, and 1 more for each resume.
	Invocations int `json:"invocations"`
	// OutOfDate counts the results of trials that have since changed, and that a filter kept from running again.
	OutOfDate int `json:"out_of_date,omitempty"`
	// Baseline is the id of the run that the gate compares with, and BaselinePath where that was.
	Baseline     string `json:"baseline,omitempty"`
	BaselinePath string `json:"baseline_path,omitempty"`
	// Shard is set for a run that is one share of a suite.
	Shard *Shard `json:"shard,omitempty"`

	Version     string  `json:"version"`
	File        string  `json:"file"`
	GitCommit   *string `json:"git_commit"`
	Concurrency int     `json:"concurrency"`
	// Providers are the programs that ran, by provider label.
	Providers map[string]Program `json:"providers"`
	// Inputs are the SHA-256 digests of the files read, by path from the job file.
	Inputs map[string]string `json:"inputs"`
}

// Shard says which share a run is, and of what.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
	// Of covers every trial of all the shards, with its checks and its workspace.
	Of string `json:"of"`
}

// Program is the CLI behind a provider label.
type Program struct {
	Use        string  `json:"use"`
	Executable *string `json:"executable"`
	Version    *string `json:"version"`
	Billing    *string `json:"billing"`
	// EarlierVersions gave some of the results of a run that was resumed, or ran on several machines.
	EarlierVersions []string `json:"earlier_versions,omitempty"`
}

// Beside returns the program with the versions of another that has given some of the results.
func (p Program) Beside(other Program) Program {
	if p.Version == nil {
		p.Executable, p.Version, p.Billing = cmp.Or(p.Executable, other.Executable), other.Version, cmp.Or(p.Billing, other.Billing)
	}
	for _, version := range append(slices.Clone(other.EarlierVersions), *cmp.Or(other.Version, new(""))) {
		if version != "" && version != *cmp.Or(p.Version, new("")) && !slices.Contains(p.EarlierVersions, version) {
			p.EarlierVersions = append(slices.Clone(p.EarlierVersions), version)
		}
	}
	return p
}

// Plan is what a run sets out to do.
type Plan struct {
	Format int   `json:"format"`
	Run    Run   `json:"run"`
	Arms   []Arm `json:"arms"`
	// Ordinals is one more than the highest ordinal.
	Ordinals int `json:"ordinals"`
	// Scopes are what the invocations so far have asked for, in the terms of package suite.
	Scopes json.RawMessage `json:"scopes"`
	// Owner marks the processes of this invocation.
	Owner uint64 `json:"owner"`
}

// Arm is one job on one provider.
type Arm struct {
	Job      string           `json:"job"`
	Provider string           `json:"provider"`
	Account  string           `json:"account"`
	Trials   int              `json:"trials"`
	Policy   providers.Policy `json:"policy"`
	// Graded says that an answer can be wrong.
	Graded bool `json:"graded"`
	Gate   Gate `json:"gate"`
	// Settings are digests, by name, to tell what differs between two runs.
	Settings map[string]string `json:"settings"`
	// Baseline is how each case went in the run that this one must not fall below.
	Baseline map[string]stats.Tally `json:"baseline,omitempty"`
}

// Gate is what a successful run needs of one arm.
type Gate struct {
	PassRate  float64 `json:"pass_rate"`
	MaxErrors int     `json:"max_errors"`
}
