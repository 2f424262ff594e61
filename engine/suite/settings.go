package suite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/schema"
)

// settings are the values in effect for one job on one provider.
type settings struct {
	providers        []located
	model            located
	prompt           *template
	systemPrompt     *template
	systemPromptMode string
	vars             rawjson.Object
	forcedVars       rawjson.Object // these beat a case's own
	cases            *caseSet
	respelt          map[string][]string // columns, as the templates spell them
	varsSetAt        map[string]variableSite
	repeat           int
	schema           *schema.Schema
	policy           providers.Policy
	cwd              *template
	env              map[string]located
	envRemove        []string
	timeout          time.Duration
	maxOutput        int
	echoReply        *template
	echoDelay        time.Duration
	gate             Gate
	tags             []string
}

func defaultSettings() *settings {
	return &settings{
		cases: oneEmptyCase, repeat: 1, env: map[string]located{}, varsSetAt: map[string]variableSite{},
		timeout: 30 * time.Minute, maxOutput: providers.DefaultMaxOutput, gate: defaultGate,
	}
}

var defaultGate = Gate{PassRate: 1}

// declarations holds every setting, by its key in a job file.
var declarations = map[string]declaration{
	"provider":           set(listOf((*loader).located), func(s *settings, v []located) { s.providers = v }),
	"model":              set((*loader).located, func(s *settings, v located) { s.model = v }),
	"prompt":             set((*loader).prompt, func(s *settings, v *template) { s.prompt = v }),
	"prompt_file":        set((*loader).promptFile, func(s *settings, v *template) { s.prompt = v }),
	"system_prompt":      set((*loader).prompt, func(s *settings, v *template) { s.systemPrompt = v }),
	"system_prompt_file": set((*loader).promptFile, func(s *settings, v *template) { s.systemPrompt = v }),
	"system_prompt_mode": set(oneOf("mode", "append", "replace"), func(s *settings, v string) { s.systemPromptMode = v }),
	"vars":               variables,
	"cases":              set((*loader).cases, func(s *settings, v *caseSet) { s.cases = v }),
	"repeat":             set((*loader).count, func(s *settings, v int) { s.repeat = v }),
	"schema":             set((*loader).schema, func(s *settings, v *schema.Schema) { s.schema = v }),
	"policy":             set(oneOf("policy", providers.Policies()...), func(s *settings, v providers.Policy) { s.policy = v }),
	"cwd":                set((*loader).template, func(s *settings, v *template) { s.cwd = v }),
	"env":                environment,
	"env_remove":         accumulate(listOf((*loader).envName), func(s *settings, v []string) { s.envRemove = append(s.envRemove, v...) }),
	"timeout":            set((*loader).timeout, func(s *settings, v time.Duration) { s.timeout = v }),
	"max_output":         set((*loader).size, func(s *settings, v int) { s.maxOutput = v }),
	"gate":               set((*loader).gate, func(s *settings, v Gate) { s.gate = v }),
	"tags":               set(listOf((*loader).word), func(s *settings, v []string) { s.tags = v }),
	"options": group(map[string]declaration{
		"echo": group(map[string]declaration{
			"reply": set((*loader).template, func(s *settings, v *template) { s.echoReply = v }),
			"delay": set((*loader).duration, func(s *settings, v time.Duration) { s.echoDelay = v }),
		}),
	}),
}

// reservedKeys belong to the format, and are refused by name so that none is mistaken for a typo.
var reservedKeys = strings.Fields(`account aliases auth budget checks followups idle_timeout inherit isolation
	max_tool_failures max_wait mcp_servers persist_session price process rate repair retries session skills workspace`)

// declaration reads the value of one key into assignments.
type declaration func(l *loader, key string, value node) layer

// layer is the settings made in one place: the defaults, a provider entry or a job.
type layer []assignment

type assignment struct {
	// key is what is set. Assignments with one key replace each other, and those with none add up.
	key string
	at  position
	// identity is equal for equal values.
	identity func() string
	// apply is nil for a value that has a fault.
	apply func(*settings)
}

func set[T any](read func(*loader, node) (T, bool), store func(*settings, T)) declaration {
	return func(l *loader, key string, n node) layer {
		a := assignment{key: strings.TrimSuffix(key, "_file"), at: n.at()}
		if value, ok := read(l, n); ok {
			a.identity = func() string { return fmt.Sprint(value) }
			a.apply = func(s *settings) { store(s, value) }
		}
		return layer{a}
	}
}

func accumulate[T any](read func(*loader, node) (T, bool), store func(*settings, T)) declaration {
	return func(l *loader, _ string, n node) layer { return set(read, store)(l, "", n) }
}

// byKey declares a map whose entries are set one by one.
func byKey[T any](read func(*loader, node) (T, bool), store func(s *settings, name node, value T)) declaration {
	return func(l *loader, key string, n node) (all layer) {
		for name, value := range l.pairs(n) {
			entry := set(read, func(s *settings, v T) { store(s, name, v) })(l, "", value)[0]
			entry.key = key + "." + name.Value
			all = append(all, entry)
		}
		return all
	}
}

// group declares a map with fixed keys.
func group(members map[string]declaration) declaration {
	return func(l *loader, key string, n node) layer { return l.layer(n, key+".", members, nil) }
}

// layer reads the settings in a mapping. own reads the keys that belong to the place itself.
func (l *loader) layer(n node, prefix string, declared map[string]declaration, own map[string]func(node)) layer {
	var inline, fromFiles layer
	for key, value := range l.pairs(n) {
		declare, isSetting := declared[key.Value]
		switch read, isOwn := own[key.Value]; {
		case isOwn:
			read(value)
		case isSetting && strings.HasSuffix(key.Value, "_file"):
			fromFiles = append(fromFiles, declare(l, prefix+key.Value, value)...)
		case isSetting:
			inline = append(inline, declare(l, prefix+key.Value, value)...)
		default:
			known := slices.Concat(sortedKeys(own), sortedKeys(declared))
			l.unknownKey(key, known)
			if meant, ok := spell.Nearest(key.Value, known); ok { // so that it is not also reported as missing
				inline = append(inline, assignment{key: prefix + strings.TrimSuffix(meant, "_file"), at: key.at()})
			}
		}
	}
	return append(inline, fromFiles...)
}

// located is text that may turn out wrong later, once the provider or the environment is known.
type located struct {
	text string
	at   position
}

func (v located) String() string { return v.text }

func (l *loader) located(n node) (located, bool) {
	text, ok := l.word(n)
	return located{text, n.at()}, ok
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
		"pass_rate":  func(n node) { gate.PassRate, _ = l.fraction(n) },
		"max_errors": func(n node) { gate.MaxErrors, _ = l.integer(n, 0) },
	})
	return gate, len(l.faults) == before
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
