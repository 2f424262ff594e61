package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/providers"
)

// checkChecks makes sure that each check can be made in every case.
func (l *loader) checkChecks(s *settings) {
	for _, setting := range s.checks {
		faultOf := func(vars string) string { return l.checkFault(setting.render(l.suite.Dir, vars)) }
		if slices.ContainsFunc(setting.templates(), func(t *template) bool { return len(t.variables()) > 0 }) {
			l.checkCases(s, setting.at, faultOf)
		} else if fault := faultOf("{}"); fault != "" {
			l.fault(setting.at, "%s", fault)
		}
	}
}

func (l *loader) checkFault(c check.Check) string {
	if err := c.Validate(); err != nil {
		return err.Error()
	}
	for _, hidden := range c.Copy {
		if _, err := os.Stat(hidden.From); err != nil {
			name, _ := filepath.Rel(l.suite.Dir, hidden.From)
			return explainOpen(filepath.Join(filepath.Dir(l.suite.Path), name), err).Error()
		}
		if !filepath.IsLocal(hidden.To) {
			return fmt.Sprintf("%q is not a place in the workspace", hidden.To)
		}
	}
	for _, path := range l.suite.filesOf(c) {
		if _, known := l.suite.contents[path]; !known {
			l.contentOf(path)
			l.hide(path)
		}
	}
	return ""
}

// checkObservable refuses the checks that could never see what they ask about.
func (l *loader) checkObservable(s *settings, can providers.Capabilities) {
	for _, c := range s.checks {
		switch {
		case c.Kind == check.ToolUsed && !can.ShowsTools(), c.Kind == check.SkillUsed && (!can.ShowsTools() || !can.Skills):
			l.fault(c.at, "%s does not show what %q asks about", can.Name, c.Kind)
		case s.cwd != nil && c.Kind == check.Changed:
			l.fault(c.at, `"changed" can see only into a private directory; use "workspace" in place of "cwd"`)
		case s.cwd != nil && len(c.hidden) > 0:
			l.fault(c.at, `"copy" would write to your own directory; use "workspace" in place of "cwd"`)
		case c.Kind == check.Judge:
			l.addJudge(c.judge)
		}
	}
}

// judgeSettings are those that a judge takes from the defaults and from its entry. The rest are about the job.
var judgeSettings = strings.Fields("env timeout idle_timeout retries max_wait options process")

func (l *loader) addJudge(label located) {
	e := l.entryOf(label)
	if e == nil || l.suite.judge(label.text) != nil {
		return
	}
	only := func(all layer, keys []string) layer {
		return slices.DeleteFunc(slices.Clone(all), func(a assignment) bool {
			key, _, _ := strings.Cut(a.key, ".")
			return !slices.Contains(keys, key)
		})
	}
	all := slices.Concat(only(l.defaults, judgeSettings), only(e.layer, append([]string{"model"}, judgeSettings...)))
	can := e.provider.Capabilities()
	s := l.settle(all, can)
	if s.request.Schema, s.request.Policy = check.JudgeSchema(), providers.PolicyNone; can.NeedsCommand && !can.Streams {
		s.request.Policy = "" // the user's own program has no tools of ours
	}
	s.request.SharedProcess = s.request.SharedProcess && can.Sharing != nil
	l.suite.Judges = append(l.suite.Judges, l.bind(&Job{}, label, e, s, all))
}
