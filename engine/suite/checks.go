package suite

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// checkSetting is a check as it is written.
type checkSetting struct {
	check.Check
	at position
	// value is the check's template. One that is a list or a map has structure instead, with a template for each text in it.
	value, path *template
	structure   string
	leaves      map[string]*template
	command     *commandSetting
	hidden      []hiddenSetting
	judge       located
}

type hiddenSetting struct {
	from *template
	to   *template
}

// modifiers are the keys that each kind takes, besides name and not.
var modifiers = map[check.Kind]string{
	check.Equals: "at ignore_case", check.Contains: "at ignore_case", check.Matches: "at ignore_case", check.JQ: "",
	check.Run: "copy timeout", check.ToolUsed: "", check.SkillUsed: "", check.Changed: "", check.Judge: "provider",
}

func (l *loader) check(n node) (*checkSetting, bool) {
	c, before := &checkSetting{at: n.at()}, len(l.faults)
	readers := map[string]func(node){
		"name":        func(n node) { c.Name, _ = l.word(n) },
		"not":         func(n node) { c.Not, _ = l.boolean(n) },
		"at":          func(n node) { c.path, _ = l.template(n) },
		"ignore_case": func(n node) { c.IgnoreCase, _ = l.boolean(n) },
		"copy":        func(n node) { c.hidden = l.hidden(n) },
		"timeout":     func(n node) { c.Timeout, _ = l.timeout(n) },
		"provider":    func(n node) { c.judge, _ = l.located(n) },
	}
	var kinds []string
	for kind := range modifiers {
		kinds = append(kinds, string(kind))
		readers[string(kind)] = func(n node) {
			if c.Kind != "" {
				l.fault(n.at(), "this check is already of kind %q; make another of %q", c.Kind, kind)
			}
			c.Kind = kind
			l.checkValue(c, n)
		}
	}
	if l.fields(n, readers); len(l.faults) > before {
		return nil, false
	}

	if c.Kind == "" {
		l.fault(n.at(), "a check needs one of: %s", strings.Join(slices.Sorted(slices.Values(kinds)), ", "))
		return nil, false
	}
	for key := range l.pairs(n) {
		if !slices.Contains(strings.Fields(modifiers[c.Kind]+" name not "+string(c.Kind)), key.Value) {
			l.fault(key.at(), "a check of kind %q takes no %q", c.Kind, key.Value)
		}
	}
	if c.Provider = c.judge.text; c.Kind == check.Judge && c.Provider == "" {
		l.fault(n.at(), `a judge needs a "provider"`)
	}
	return c, len(l.faults) == before
}

func (l *loader) checkValue(c *checkSetting, n node) {
	switch {
	case c.Kind == check.Run:
		c.command = l.command(n)
	case c.Kind == check.Equals && n.isNull() && n.Value != "":
		c.value = l.parseTemplate("null", n.at())
	case c.Kind == check.Equals && n.Kind != yaml.ScalarNode && !n.isBareTemplate():
		c.structure, _ = l.json(n)
		c.leaves = map[string]*template{}
		mapTexts(c.structure, func(text string) string {
			c.leaves[text] = l.parseTemplate(text, n.at())
			return text
		})
	default:
		c.value, _ = l.prompt(n)
	}
}

// mapTexts changes each text in a JSON value.
func mapTexts(text string, change func(string) string) string {
	switch value := gjson.Parse(text); {
	case value.IsObject():
		object := rawjson.ParseObject(text)
		for i, member := range object {
			object[i].Value = mapTexts(member.Value, change)
		}
		return object.String()
	case value.IsArray():
		var items []string
		for item := range rawjson.Items(value) {
			items = append(items, mapTexts(item, change))
		}
		return rawjson.Array(items...)
	case value.Type == gjson.String:
		return rawjson.Quote(change(value.Str))
	default:
		return text
	}
}

// hidden reads paths, or a map from a place in the workspace to a path.
func (l *loader) hidden(n node) (all []hiddenSetting) {
	if n.Kind != yaml.MappingNode || n.isBareTemplate() {
		for _, item := range n.items() {
			from, _ := l.template(item)
			all = append(all, hiddenSetting{from: from})
		}
		return all
	}
	for place, path := range l.pairs(n) {
		to, _ := l.template(place)
		from, _ := l.template(path)
		all = append(all, hiddenSetting{from, to})
	}
	return all
}

func (c *checkSetting) templates() []*template {
	all := slices.AppendSeq(append([]*template{c.value, c.path}, c.command.templates()...), maps.Values(c.leaves))
	for _, hidden := range c.hidden {
		all = append(all, hidden.from, hidden.to)
	}
	return all
}

func (c *checkSetting) render(suiteDir, vars string) check.Check {
	rendered := c.Check
	rendered.Value, rendered.At = c.value.render(vars), c.path.render(vars)
	switch {
	case c.structure != "":
		rendered.Value = mapTexts(c.structure, func(text string) string { return c.leaves[text].render(vars) })
	case c.Kind == check.Matches && c.value.hasWords(): // a value within a pattern is text, and one that is all of it a pattern
		rendered.Value = c.value.renderWith(vars, regexp.QuoteMeta)
	case c.Kind == check.Run:
		command := c.command.render(vars, cmp.Or(c.Timeout, defaultCommandTimeout))
		rendered.Value, rendered.Argv, rendered.Timeout = command.Shell, command.Argv, command.Timeout
	}
	for _, hidden := range c.hidden {
		from := resolvePath(suiteDir, hidden.from.render(vars))
		to := cmp.Or(hidden.to.render(vars), ".")
		if (hidden.to == nil || strings.HasSuffix(to, "/")) && !isDir(from) {
			to += "/" + filepath.Base(from)
		}
		rendered.Copy = append(rendered.Copy, check.Hidden{From: from, To: filepath.Clean(to)})
	}
	return rendered
}

// filesOf returns the paths that a check's verdict depends on.
func (s *Suite) filesOf(c check.Check) (paths []string) {
	for _, hidden := range c.Copy {
		paths = append(paths, hidden.From)
	}
	if c.Kind == check.Run {
		named := check.Command{Shell: c.Value, Argv: c.Argv}.SuiteFiles(s.Dir)
		paths = append(paths, slices.DeleteFunc(named, func(path string) bool { return !check.IsScript(path) })...)
	}
	return paths
}

func (s *Suite) renderCheck(setting *checkSetting, arm *Arm, vars string) check.Check {
	c := setting.render(s.Dir, vars)
	essence := c // with no name, and no path of this machine
	essence.Name, essence.Copy = "", nil
	for _, hidden := range c.Copy {
		essence.Copy = append(essence.Copy, check.Hidden{To: hidden.To})
	}
	shape, _ := json.Marshal(essence) // plain data
	parts := []string{string(shape)}
	for _, path := range s.filesOf(c) {
		parts = append(parts, s.contents[path])
	}
	if c.Kind == check.Judge {
		parts = append(parts, s.judge(c.Provider).digest)
	}
	if c.Digest = digest(parts...)[:16]; c.Kind == check.ToolUsed {
		c.Servers = sortedKeys(arm.Request.MCPServers)
	}
	return c
}
