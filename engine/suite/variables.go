package suite

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/engine/check"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/spell"
)

// varsFor returns the variables of one case, as a JSON object.
func (s *settings) varsFor(row testCase) string {
	if len(s.vars) == 0 && len(s.forcedVars) == 0 && len(s.respelt) == 0 {
		return row.vars
	}
	all := slices.Clone(s.vars)
	for _, member := range slices.Concat(rawjson.ParseObject(row.vars), s.forcedVars) {
		names, respelt := s.respelt[member.Key]
		if !respelt {
			all.Set(member.Key, member.Value)
		}
		for _, name := range names {
			all.Set(name, member.Value)
		}
	}
	return all.String()
}

func (s *settings) templates() []*template {
	all := slices.Concat([]*template{s.prompt, s.systemPrompt, s.cwd, s.session}, s.followups, s.workspace.templates(), s.isolation.templates())
	for _, c := range s.checks {
		all = append(all, c.templates()...)
	}
	return slices.AppendSeq(all, maps.Values(s.options.templates))
}

// matchColumns lets {{ title }} find the one column that is called Title.
func (s *settings) matchColumns() {
	s.respelt = map[string][]string{}
	for _, t := range s.templates() {
		for _, p := range t.variables() {
			alike := slices.DeleteFunc(slices.Clone(s.cases.columns), func(column string) bool { return !strings.EqualFold(column, p.variable) })
			if len(alike) == 1 && !slices.Contains(s.respelt[alike[0]], p.variable) {
				s.respelt[alike[0]] = append(s.respelt[alike[0]], p.variable)
			}
		}
	}
	maps.DeleteFunc(s.respelt, func(column string, names []string) bool { return slices.Equal(names, []string{column}) })
}

// jqVariable matches a variable in a jq expression, unless it has a default there.
var jqVariable = regexp.MustCompile(`\$vars\.(\w+)\b(?:$|[^?\s/]|\s+(?:$|[^/\s]))`)

// checkTemplates makes sure that every case renders, so that nothing is found wrong once money is spent.
func (l *loader) checkTemplates(s *settings, all layer, job position) {
	if s.prompt == nil && !all.faulty("prompt") {
		l.fault(job, `this job has no "prompt" or "prompt_file"`)
	}
	if all.faulty("cases", "vars") {
		return
	}
	before := len(l.faults)
	s.matchColumns()
	for _, c := range s.checks {
		if c.Kind == check.JQ {
			for _, match := range jqVariable.FindAllStringSubmatch(c.value.text, -1) {
				l.used[match[1]] = true
				l.checkVariable(s, c.value, part{text: match[0], variable: match[1], key: match[1], path: match[1]})
			}
		}
	}
	for _, t := range s.templates() {
		for _, p := range t.variables() {
			root, _, _ := strings.Cut(p.variable, ".")
			l.used[p.variable], l.used[root] = true, true
			l.checkVariable(s, t, p)
		}
	}
	if len(l.faults) > before {
		return
	}

	l.checkFilled(s, s.prompt, "prompt")
	l.checkFilled(s, s.session, "session")
	for _, followup := range s.followups {
		l.checkFilled(s, followup, "follow-up")
	}
	if s.cwd != nil {
		l.checkCases(s, s.cwd.at, func(vars string) string { return l.directoryFault("cwd", s.cwd.render(vars)) })
	}
	l.checkWorkspace(s)
	l.checkImages(s)
	l.checkSight(s)
	l.checkChecks(s)
}

func (l *loader) checkFilled(s *settings, t *template, what string) {
	if t == nil || t.hasWords() {
		return
	}
	l.checkCases(s, t.at, func(vars string) string {
		if !isFilled(t.render(vars)) {
			return "the " + what + " is empty"
		}
		return ""
	})
}

func (l *loader) directoryFault(what, dir string) string {
	exists, _ := once(l.directories, dir, func() *bool { return new(isDir(resolvePath(l.suite.Dir, dir))) })
	if dir == "" || !*exists {
		return fmt.Sprintf("%s %q is not a directory", what, dir)
	}
	return ""
}

func (l *loader) checkVariable(s *settings, t *template, p part) {
	if !slices.ContainsFunc(s.cases.rows, func(row testCase) bool { return p.lookUp(s.varsFor(row)).Exists() }) {
		known := variableNames("", s.varsFor(s.cases.rows[0]))
		message := spell.Unknown("variable", p.variable, known)
		if _, near := spell.Nearest(p.variable, known); !near {
			message += "; " + escapeHint
		}
		l.fault(t.at.find(p.text), "%s", message)
		return
	}

	l.checkCases(s, t.at, func(vars string) string {
		switch value := p.lookUp(vars); {
		case !value.Exists():
			return spell.Unknown("variable", p.variable, variableNames("", vars))
		case value.Type == gjson.Null:
			return fmt.Sprintf(`variable %q has no value; write "" for empty text`, p.variable)
		}
		return ""
	})
}

// checkCases reports the first case that has a fault, and counts the rest.
func (l *loader) checkCases(s *settings, setting position, faultOf func(vars string) string) {
	var first testCase
	var message string
	count := 0
	for _, row := range s.cases.rows {
		if fault := faultOf(s.varsFor(row)); fault != "" {
			if count++; count == 1 {
				first, message = row, fault
			}
		}
	}
	switch {
	case count == 0:
	case count == len(s.cases.rows):
		l.fault(setting, "%s", message)
	case count == 1:
		l.fault(s.cases.at(first), "in this case, %s", message)
	default:
		l.fault(s.cases.at(first), "in this case and %d more, %s", count-1, message)
	}
}

func variableNames(prefix, object string) []string {
	var names []string
	for _, member := range rawjson.ParseObject(object) {
		names = append(append(names, prefix+member.Key), variableNames(prefix+member.Key+".", member.Value)...)
	}
	return names
}

func (l *loader) checkForcedVars() {
	for name := range l.Override.Vars {
		if !l.used[name] {
			l.fault(flag("--var"), "%s", spell.Unknown("variable", name, sortedKeys(l.used)))
		}
	}
}

// variableSite is where an entry of vars stands.
type variableSite struct{ vars, name position }

func variables(l *loader, key string, n node) layer {
	return byKey((*loader).json, func(s *settings, name node, value string) {
		s.vars.Set(name.Value, value)
		s.varsSetAt[name.Value] = variableSite{n.at(), name.at()}
	})(l, key, n)
}

// checkShadows finds a misspelt override: a name that no template reads, close
// to one that then silently keeps the value it has from somewhere else.
func (l *loader) checkShadows(s *settings) {
	inUse := slices.DeleteFunc(s.vars.Keys(), func(name string) bool { return !l.used[name] })
	if len(inUse) == 0 {
		return
	}
	const message = "no template reads %q; did you mean %q?"
	meant := func(name string) (string, bool) {
		nearest, near := spell.Nearest(name, inUse)
		numbered := strings.TrimRight(name, "0123456789") == strings.TrimRight(nearest, "0123456789")
		return nearest, near && !l.used[name] && s.respelt[name] == nil && !numbered && (len(name) > 3 || strings.EqualFold(name, nearest))
	}
	for name, site := range s.varsSetAt {
		if nearest, ok := meant(name); ok && s.varsSetAt[nearest].vars != site.vars {
			l.fault(site.name, message, name, nearest)
		}
	}
	for _, row := range s.cases.rows {
		fields := rawjson.ParseObject(row.vars)
		for _, field := range fields {
			if nearest, ok := meant(field.Key); ok && !fields.Has(nearest) {
				l.fault(s.cases.at(row), message, field.Key, nearest)
				return
			}
		}
		if s.cases.columns != nil { // every row has the same names
			return
		}
	}
}
