package cli

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/report"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

func printSummary(p Process, w io.Writer, overview *manifest.Overview, dir string, resume, rerun []string) {
	report.Text(w, overview, p.styleOf(w))
	fmt.Fprintln(w, "Manifest:", terminal.Line(filepath.Join(dir, manifest.ManifestFile)))
	printNextSteps(w, overview, dir, resume, rerun)
}

// printNextSteps prints commands that can be pasted as they are. Those for one trial are for the first that went wrong.
func printNextSteps(w io.Writer, overview *manifest.Overview, dir string, resume, rerun []string) {
	step := func(label string, words ...string) { printStep(w, label, append([]string{local}, words...)...) }
	step("Report", "report", dir, "-o", "report.html")
	if wrong := firstWrong(overview); wrong != nil {
		if strings.HasPrefix(wrong.ID, "-") {
			step("Inspect", "show", "--", wrong.ID, dir)
		} else {
			step("Inspect", "show", wrong.ID, dir)
		}
	}
	if rerun != nil {
		printStep(w, "Rerun", rerun...)
	}
	if s := overview.Summary; resume != nil && s.Errored+s.Skipped+s.Pending > 0 {
		printStep(w, "To go on", resume...)
	}
}

func printStep(w io.Writer, label string, words ...string) {
	fmt.Fprintf(w, "%-9s %s\n", label+":", terminal.Line(shellescape.QuoteCommand(words)))
}

func firstWrong(overview *manifest.Overview) *manifest.Example {
	if i := slices.IndexFunc(overview.Examples, func(e manifest.Example) bool { return e.Status != manifest.Skipped }); i >= 0 {
		return &overview.Examples[i]
	}
	return nil
}

func resumeWords(jobFile, dir string) []string {
	if jobFile == "" { // a call's flags are not stored, since they may hold a secret
		return []string{local, "call", "--resume", "--out", dir, "THE_SAME_PROMPT_AND_FLAGS"}
	}
	return []string{local, "run", jobFile, "--resume", "--out", dir}
}

// nextWords returns the commands that go on with the run that this process has made, and that rerun a trial. One that was attached has no suite.
func (p Process) nextWords(s *suite.Suite, regraded bool, outcome *engine.Outcome) (resume, rerun []string) {
	if s == nil {
		return slices.Concat([]string{remote}, resumeWords(outcome.Run.File, outcome.Dir)[1:], p.link.again()), nil
	}
	rerun = p.rerunWords(s, outcome.Overview, outcome.Dir)
	if regraded {
		return resumeWords(s.Path, outcome.Dir), rerun
	}
	return append([]string{p.program()}, sameAgain(p.Args, outcome.Dir)...), rerun
}

// resumeWordsOf goes on with a run where its last invocation ran.
func resumeWordsOf(view *manifest.View) []string {
	words := resumeWords(view.Run.File, view.Dir)
	for _, name := range slices.Sorted(maps.Keys(view.Fleet)) {
		words = append(words, "--"+name, view.Fleet[name])
		words[0] = remote
	}
	return words
}

// sameAgain returns the arguments of a run with those that resume it.
func sameAgain(args []string, dir string) []string {
	words := slices.Clone(args)
	if !slices.Contains(args, "--resume") {
		words = append(words, "--resume")
	}
	if !slices.ContainsFunc(args, func(word string) bool { return word == "--out" || strings.HasPrefix(word, "--out=") }) {
		words = append(words, "--out", dir)
	}
	return words
}

// rerunWords runs one trial and keeps its directory, in a run that --resume will not take for the latest.
func (p Process) rerunWords(s *suite.Suite, overview *manifest.Overview, dir string) []string {
	wrong := firstWrong(overview)
	if wrong == nil {
		return nil
	}
	words := []string{p.program(), "run", s.Path, "--job", listItem(wrong.Job), "--case", listItem(wrong.Case), "--provider", listItem(wrong.Provider), "--repeat", "1", "--keep"}
	words = append(words, "--out", filepath.Join(dir, "rerun-"+time.Now().Format("150405")))
	vars := s.Scopes[len(s.Scopes)-1].Vars
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		words = append(words, "--var", name+"="+vars[name])
	}
	return append(words, p.link.again()...)
}

// listItem quotes a name for a flag that takes a list with commas.
func listItem(name string) string {
	var item strings.Builder
	_ = csv.NewWriter(&item).WriteAll([][]string{{name}}) // to memory
	return strings.TrimSuffix(item.String(), "\n")
}
