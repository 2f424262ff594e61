package suite

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/schema"
)

// settings are the values in effect for one job on one provider.
type settings struct {
	// request holds the settings that need no more work.
	request      providers.Request
	use          string
	options      optionSet
	servers      map[string]server
	providers    []located
	model        located
	prompt       *template
	systemPrompt *template
	followups    []*template
	session      *template
	vars         rawjson.Object
	forcedVars   rawjson.Object // these beat a case's own
	cases        *caseSet
	respelt      map[string][]string // columns, as the templates spell them
	varsSetAt    map[string]variableSite
	repeat       int
	cwd          *template
	env          map[string]located
	envRemove    []string
	workspace    *workspaceSetting
	isolation    *isolationSetting
	checks       []*checkSetting
	retries      int
	maxWait      time.Duration
	gate         Gate
	tags         []string
}

func defaultSettings() *settings {
	return &settings{
		cases: oneEmptyCase, repeat: 1, env: map[string]located{}, varsSetAt: map[string]variableSite{},
		servers: map[string]server{}, gate: defaultGate, maxWait: 6 * time.Hour,
		request: providers.Request{Timeout: 30 * time.Minute, IdleTimeout: 5 * time.Minute, MaxOutput: providers.DefaultMaxOutput},
	}
}

var defaultGate = Gate{PassRate: 1}

// Setting is a key of a job, of a provider entry and of the defaults.
type Setting struct {
	Key     string
	Form    Form
	declare declaration
	// Help is one line. A word in backquotes names the value.
	Help string
}

// Settings lists every setting.
func Settings() []Setting { return slices.Clone(allSettings) }

var allSettings = []Setting{
	{"provider", Text, set(listOf((*loader).located), func(s *settings, v []located) { s.providers = v }), "who answers: `NAME` or NAME:MODEL; auto is the first CLI installed"},
	{"model", Text, set((*loader).located, func(s *settings, v located) { s.model = v }), "the `model`, as in sonnet@high"},
	{"prompt", Text, set((*loader).prompt, func(s *settings, v *template) { s.prompt = v }), "the `text` to answer"},
	{"prompt_file", Text, set((*loader).promptFile, func(s *settings, v *template) { s.prompt = v }), "a `file` that holds the prompt"},
	{"system_prompt", Text, set((*loader).prompt, func(s *settings, v *template) { s.systemPrompt = v }), "the system prompt's `text`"},
	{"system_prompt_file", Text, set((*loader).promptFile, func(s *settings, v *template) { s.systemPrompt = v }), "a `file` that holds the system prompt"},
	{"system_prompt_mode", Text, set(oneOf("mode", "append", "replace"), func(s *settings, v string) { s.request.ReplaceSystemPrompt = v == "replace" }), "`mode` append adds to the CLI's own system prompt, and replace drops it"},
	{"followups", Texts, set(listOf((*loader).prompt), func(s *settings, v []*template) { s.followups = v }), "another `prompt` for the same session"},
	{"vars", Pairs, variables, "a variable for {{ name }}, as `name=value`"},
	{"cases", NoFlag, set((*loader).cases, func(s *settings, v *caseSet) { s.cases = v }), "rows of variables, or a `file` of them"},
	{"repeat", NoFlag, set((*loader).count, func(s *settings, v int) { s.repeat = v }), "run each case `N` times"},
	{"schema", TextOrMap, set((*loader).schema, func(s *settings, v *schema.Schema) { s.request.Schema = v }), "a JSON `schema` for the answer, or its file"},
	{"repair", Text, set((*loader).natural, func(s *settings, v int) { s.request.Repair = v }), "up to `N` more turns to fix an answer that breaks the schema"},
	{"policy", Text, set(oneOf("policy", providers.Policies()...), func(s *settings, v providers.Policy) { s.request.Policy = v }), "the `policy` for what the agent may do (default read-only)"},
	{"mcp_servers", Tree, byKey((*loader).server, func(s *settings, name node, v server) { s.servers[name.Value] = v }), "an MCP server, as `name={url: …}` or name={command: […]}"},
	{"inherit", Words, set(listOf(oneOf("source", "project", "user")), inherit), "load the instructions and skills of this `source`: project or user"},
	{"skills", Texts, set(listOf((*loader).skill), func(s *settings, v []string) { s.request.Skills = v }), "a `directory` that is a skill, or holds several"},
	{"cwd", Text, set((*loader).template, func(s *settings, v *template) { s.cwd, s.workspace = v, nil }), "the `directory` to run in"},
	{"workspace", TextOrMap, set((*loader).workspace, func(s *settings, v *workspaceSetting) { s.cwd, s.workspace = nil, v }), "run in a private copy of this `directory`, or of {git: …, ref: …}"},
	{"env", Pairs, environment, "an environment variable for the agent, as `NAME=value`"},
	{"env_remove", Words, accumulate(listOf((*loader).envName), func(s *settings, v []string) { s.envRemove = append(s.envRemove, v...) }), "the `name` of an environment variable to keep from the agent"},
	{"timeout", Text, set((*loader).timeout, func(s *settings, v time.Duration) { s.request.Timeout = v }), "the longest `duration` of an attempt (default 30m)"},
	{"idle_timeout", Text, set((*loader).duration, func(s *settings, v time.Duration) { s.request.IdleTimeout = v }), "the longest `duration` of the model's silence; 0 for no limit (default 5m)"},
	{"max_output", Text, set((*loader).size, func(s *settings, v int) { s.request.MaxOutput = v }), "the largest `size` of an answer (default 10MB)"},
	{"max_tool_failures", Text, set((*loader).natural, func(s *settings, v int) { s.request.MaxToolFailures = v }), "give up after `N` failed tool calls in a row"},
	{"retries", Text, set((*loader).natural, func(s *settings, v int) { s.retries = v }), "up to `N` more attempts after an error around the agent"},
	{"max_wait", Text, set((*loader).duration, func(s *settings, v time.Duration) { s.maxWait = v }), "the longest `duration` that a trial waits for a limit to lift"},
	{"persist_session", Switch, set((*loader).boolean, func(s *settings, v bool) { s.request.PersistSession = v }), "keep the CLI's session"},
	{"session", Text, set((*loader).template, func(s *settings, v *template) { s.session = v }), "continue the session with this `id`"},
	{"isolation", TextOrMap, set((*loader).isolation, func(s *settings, v *isolationSetting) { s.isolation = v }), "the `type` of isolation: sandbox, screen, or a map such as {type: docker, image: …}"},
	{"process", Text, set(oneOf("process", "fresh", "shared"), func(s *settings, v string) { s.request.SharedProcess = v == "shared" }), "the `kind` of process: fresh for each attempt, or shared by many (default fresh)"},
	{"options", Tree, options, "an option of one CLI, as `cli.option=value`"},
	{"checks", TextOrMap, accumulate(listOf((*loader).check), func(s *settings, v []*checkSetting) { s.checks = append(s.checks, v...) }), "a `check` of the answer, as in {contains: Paris}"},
	{"gate", NoFlag, set((*loader).gate, func(s *settings, v Gate) { s.gate = v }), "what exit code 0 needs of the job"},
	{"tags", NoFlag, set(listOf((*loader).word), func(s *settings, v []string) { s.tags = v }), "`names` for --tag"},
}

// declarations holds every setting by its key.
var declarations = func() map[string]declaration {
	byKey := map[string]declaration{}
	for _, setting := range allSettings {
		byKey[setting.Key] = setting.declare
	}
	return byKey
}()

func inherit(s *settings, sources []string) {
	s.request.InheritProject, s.request.InheritUser = slices.Contains(sources, "project"), slices.Contains(sources, "user")
}

func (l *loader) skill(n node) (string, bool) {
	dir, ok := l.existing(n)
	skills := providers.SkillsAt(dir)
	if ok && len(skills) == 0 {
		l.fault(n.at(), "there is no SKILL.md in %s, or in a directory inside it", n.Value)
		return "", false
	}
	for _, skill := range skills {
		_, _ = l.readBytes(filepath.Join(skill, "SKILL.md"), maxFileSize)
	}
	return dir, ok
}

func environment(l *loader, key string, n node) layer {
	for name := range l.pairs(n) {
		l.envName(name)
	}
	return byKey((*loader).envValue, func(s *settings, name node, v located) { s.env[name.Value] = v })(l, key, n)
}

func (l *loader) envName(n node) (string, bool) {
	name, ok := l.word(n)
	if ok && strings.ContainsAny(name, "=* \x00") {
		l.fault(n.at(), "%q is not the name of an environment variable", name)
		return "", false
	}
	return name, ok
}

func (l *loader) envValue(n node) (located, bool) {
	text, ok := l.text(n)
	if slices.Contains(envReference.FindAllString(text, -1), "${") {
		l.fault(n.at(), "expected ${NAME} here; for a literal ${ write $${")
		ok = false
	}
	return located{text, n.at()}, ok
}

func (l *loader) gate(n node) (Gate, bool) {
	gate, before := defaultGate, len(l.faults)
	l.fields(n, map[string]func(node){
		"pass_rate":  func(n node) { gate.PassRate, _ = l.fraction(n); gate.RateIsSet = true },
		"max_errors": func(n node) { gate.MaxErrors, _ = l.integer(n, 0) },
	})
	return gate, len(l.faults) == before
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
