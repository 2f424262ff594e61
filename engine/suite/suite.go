// Package suite turns a job file and the files it names into checked, resolved
// trials. It starts no process and needs no CLI.
package suite

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/engine/check"

	"github.com/agentbatch/agentbatch/providers"
)

// Suite is a job file, ready to run.
type Suite struct {
	Name        string
	Description string
	// Path is the job file as it was named, and Dir its directory, absolute. A call has no Path.
	Path, Dir   string
	Concurrency int
	Budget      Budget
	Jobs        []*Job
	// Inputs are the SHA-256 digests of the files read, by path from Dir.
	Inputs map[string]string
	// Judges are the providers of the checks of kind judge, as arms with no job.
	Judges []*Arm
	// Hidden holds the absolute paths that no workspace may have: hidden tests, the job file and the files of cases.
	Hidden map[string]bool
	// contents are the digests of the files that settings name, by path.
	contents map[string]string
	// Scopes are those of the run's invocations, this one included.
	Scopes []Scope
	// Shard is the share of the trials that are planned. The others keep their ordinals.
	Shard  Shard
	trials int
}

// Job is a prompt with its cases and the providers that answer them.
type Job struct {
	ID   string
	Arms []*Arm
	// written are the providers that the file gives it.
	written []located
	cases   []testCase
	// inScope is, for each scope, which of the cases it takes in. Nil is all.
	inScope [][]bool
	// elsewhere marks the cases of the other shards. It is nil in a whole suite.
	elsewhere []bool
	// first is the ordinal of the job's first trial, and stride the number of trials per case.
	first, stride int
}

// Arm is one job on one provider.
type Arm struct {
	Job *Job
	// Label is the provider as the job names it, such as "claude:sonnet".
	Label    string
	Provider providers.Provider
	Agent    Agent
	// Request holds the settings that all the arm's trials share. Templates and ${NAME} are as written.
	Request providers.Request
	Repeat  int
	Gate    Gate
	Limits  []Limit
	// Account names the arms that meet a provider's limit together.
	Account string
	Retries int
	MaxWait time.Duration
	Prices  Prices

	settings *settings
	// Settings are digests of its settings, by name.
	Settings map[string]string
	// digest covers the settings that shape an answer.
	digest string
	// selected says that this invocation's filters match it, and chosenRepeats how many of its repeats may then run.
	selected      bool
	chosenRepeats int
	// reach is, for each scope, how many of its repeats that scope takes in.
	reach  []int
	offset int // of its first trial within a case
}

// Gate is what a successful run needs of one arm.
type Gate struct {
	PassRate  float64
	MaxErrors int
	// RateIsSet says that PassRate is the user's own, which a baseline does not replace.
	RateIsSet bool
}

// Trial is one job, case, provider and repeat, with all that is needed to run it.
type Trial struct {
	ID       string
	Job      string
	Case     string
	Provider string
	// Repeat counts from 1.
	Repeat int
	Vars   json.RawMessage
	// Digest covers all that shapes the answer but the content of its workspace, and GradeDigest all else that the result depends on.
	Digest, GradeDigest string
	// Planned says that some invocation of the run has asked for it, and Chosen that this one does.
	Planned, Chosen bool
	Agent           Agent
	// Workspace is what its private directory begins as, unless the job sets cwd.
	Workspace Workspace
	Checks    []check.Check
	// Judges are those that its checks name.
	Judges []Judge
	// Request has no Scratch, and no Dir unless the job sets cwd.
	Request providers.Request
}

// Judge is a provider that gives verdicts, for one case.
type Judge struct {
	Label string
	// Index is its place in the suite's Judges.
	Index int
	// Request has no prompt yet.
	Request providers.Request
}

// JudgeOf returns the judge of a check that has one.
func (t Trial) JudgeOf(c check.Check) (judge Judge) {
	if i := slices.IndexFunc(t.Judges, func(judge Judge) bool { return judge.Label == c.Provider }); i >= 0 {
		judge = t.Judges[i]
	}
	return judge
}

// File returns the job file's absolute path, or "" for a call.
func (s *Suite) File() string {
	if s.Path == "" {
		return ""
	}
	return filepath.Join(s.Dir, filepath.Base(s.Path))
}

// Len returns the number of trials. In a resumed run, not all of them need be planned.
func (s *Suite) Len() int { return s.trials }

// Arms lists the arms of every job, in order.
func (s *Suite) Arms() []*Arm {
	var arms []*Arm
	for _, job := range s.Jobs {
		arms = append(arms, job.Arms...)
	}
	return arms
}

func (s *Suite) judge(label string) *Arm {
	if i := slices.IndexFunc(s.Judges, func(judge *Arm) bool { return judge.Label == label }); i >= 0 {
		return s.Judges[i]
	}
	return nil
}

// CaseIDs yields the ids of the cases.
func (j *Job) CaseIDs(yield func(string) bool) {
	for _, row := range j.cases {
		if !yield(row.id) {
			return
		}
	}
}

// Cases returns the number of cases.
func (j *Job) Cases() int { return len(j.cases) }

// Len returns the number of trials.
func (a *Arm) Len() int { return len(a.Job.cases) * a.Repeat }

// SharedSession returns the session that all the arm's trials continue, if there is one.
func (a *Arm) SharedSession() string {
	if len(a.settings.session.variables()) > 0 {
		return ""
	}
	return a.Request.Session
}

// Place describes the directory that the arm's trials run in.
func (a *Arm) Place() string {
	switch w := a.settings.workspace; {
	case a.settings.cwd != nil:
		return a.settings.cwd.text
	case w != nil && (w.dir != nil || w.git != nil):
		return "a copy of " + cmp.Or(w.dir, w.git).text
	default:
		return "a new empty one"
	}
}

// Chosen reports whether this invocation asks for any of the arm's trials.
func (a *Arm) Chosen() bool { return len(a.reach) == 0 || a.chosenRepeats > 0 }

// Graded reports whether an answer can be wrong.
func (a *Arm) Graded() bool { return a.Request.Schema != nil || len(a.settings.checks) > 0 }

// Ordinal returns the place of one of the arm's trials in the suite. Both arguments count from 0.
func (a *Arm) Ordinal(caseIndex, repeat int) int {
	return a.Job.first + caseIndex*a.Job.stride + a.offset + repeat
}

// idEscaper keeps the parts of an id apart, and two different parts different.
var idEscaper = strings.NewReplacer("/", "%2F", "%2F", "%252F", "%25", "%2525")

// Trial renders the trial at an ordinal. Trials are ordered by job, case, provider and repeat.
func (s *Suite) Trial(ordinal int) Trial {
	job := s.Jobs[sort.Search(len(s.Jobs), func(i int) bool { return s.Jobs[i].first > ordinal })-1]
	index, within := (ordinal-job.first)/job.stride, (ordinal-job.first)%job.stride
	row := job.cases[index]
	arm := job.Arms[sort.Search(len(job.Arms), func(i int) bool { return job.Arms[i].offset > within })-1]

	vars := arm.settings.varsFor(row)
	trial := Trial{
		Job: job.ID, Case: row.id, Provider: arm.Label, Repeat: within - arm.offset + 1,
		Vars: json.RawMessage(vars), Agent: arm.Agent, Request: arm.Request,
	}
	trial.ID = idEscaper.Replace(job.ID) + "/" + idEscaper.Replace(row.id) + "/" + idEscaper.Replace(arm.Label) + "/" + strconv.Itoa(trial.Repeat)

	request := &trial.Request
	request.ID = trial.ID
	request.Prompt = arm.settings.prompt.render(vars)
	request.SystemPrompt = arm.settings.systemPrompt.render(vars)
	if cwd := arm.settings.cwd; cwd != nil {
		request.Dir = resolvePath(s.Dir, cwd.render(vars))
	}
	request.Session, request.Isolation, request.Followups = arm.settings.session.render(vars), arm.settings.isolation.render(vars), nil
	for _, followup := range arm.settings.followups {
		request.Followups = append(request.Followups, followup.render(vars))
	}
	if len(arm.settings.options.templates) > 0 {
		request.Options = arm.settings.options.render(vars)
	}
	inScope := false // in the end, in this invocation's
	for scope, repeats := range arm.reach {
		inScope = job.inScope[scope] == nil || job.inScope[scope][index]
		trial.Planned = trial.Planned || inScope && trial.Repeat <= repeats
	}
	trial.Planned = trial.Planned && (job.elsewhere == nil || !job.elsewhere[index])
	trial.Chosen = trial.Planned && inScope && trial.Repeat <= arm.chosenRepeats
	trial.Workspace = arm.settings.workspace.render(s.Dir, vars)
	for _, setting := range arm.settings.checks {
		trial.Checks = append(trial.Checks, s.renderCheck(setting, arm, vars))
		if setting.Kind == check.Judge {
			judge := s.judge(setting.Provider)
			trial.Judges = append(trial.Judges, Judge{judge.Label, slices.Index(s.Judges, judge), judge.Request})
			trial.Judges[len(trial.Judges)-1].Request.Options = judge.settings.options.render(vars)
		}
	}
	trial.Digest, trial.GradeDigest = arm.digests(trial)
	return trial
}

// number gives every trial its ordinal.
func (s *Suite) number() {
	for _, job := range s.Jobs {
		job.first = s.trials
		for _, arm := range job.Arms {
			arm.offset = job.stride
			job.stride += arm.Repeat
		}
		s.trials += job.stride * len(job.cases)
	}
}

func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
