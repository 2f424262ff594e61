package suite

import (
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/providers"
)

// Form is how a setting is written as a flag.
type Form int

const (
	// NoFlag is a setting that means nothing to a single call.
	NoFlag Form = iota
	// Text is one value, as typed.
	Text
	// TextOrMap is Text, or YAML if it starts with a brace.
	TextOrMap
	// Switch is true or false.
	Switch
	// Texts is a list, with the flag repeated.
	Texts
	// Words is Texts, which commas also part.
	Words
	// Pairs is a map of text, as name=value with the flag repeated.
	Pairs
	// Tree is nested maps, as a.b=YAML with the flag repeated, or whole as YAML.
	Tree
)

// Repeats reports whether the flag may be given more than once.
func (f Form) Repeats() bool { return f >= Texts }

// Call is one prompt and its settings, as a command line gives them.
type Call struct {
	// Settings are the values of the flags, by the setting's key.
	Settings         map[string][]string
	Executable, Auth string
	Command          []string
}

// FlagOf returns the name of a setting's flag.
func FlagOf(key string) string { return strings.ReplaceAll(key, "_", "-") }

// LoadCall returns a suite of one trial, in the current directory. Its prompts
// are templates only if it has variables. The error is of type [Faults].
func LoadCall(call Call, options Options) (*Suite, error) {
	return load("call", options, func(l *loader) {
		l.suite.Path, l.literal = "", len(call.Settings["vars"]) == 0
		values := map[string][]string{"provider": {providers.Auto}, "cwd": {"."}, "max_wait": {"0"}}
		maps.Copy(values, call.Settings)
		if len(values["workspace"]) > 0 && len(call.Settings["cwd"]) == 0 {
			delete(values, "cwd")
		}
		var own layer
		for _, setting := range allSettings {
			for _, n := range l.flagNodes(setting, values[setting.Key]) {
				own = append(own, setting.declare(l, setting.Key, n)...)
			}
		}
		name, _, _ := strings.Cut(values["provider"][0], ":")
		l.tune(name, call)
		l.linkEntries()

		job := &Job{ID: "call"}
		l.suite.Jobs = []*Job{job}
		l.resolve(job, own, flag("call"))
		if len(l.faults) == 0 {
			l.choose()
		}
		l.checkEnviron()
		l.suite.number()
	})
}

// tune gives the named provider the entry that the flags describe.
func (l *loader) tune(name string, call Call) {
	if !slices.ContainsFunc(l.Providers, func(p providers.Provider) bool { return p.Capabilities().Name == name }) && name != providers.Auto {
		return // reported with the job
	}
	e := &entry{name: located{name, flag("--provider")}}
	if call.Executable != "" {
		if e.executable = l.executable(flagNode("--executable", scalar(call.Executable))); name == providers.Auto {
			l.fault(flag("--executable"), "say which CLI this is with --provider")
		}
	}
	if call.Auth != "" {
		e.auth = l.auth(flagNode("--auth", scalar(call.Auth)))
	}
	if len(call.Command) > 0 {
		e.command, e.commandAt = l.argv(flagNode("--command", sequence(call.Command))), flag("--command")
	}
	l.entries[name] = e
}

func (l *loader) flagNodes(setting Setting, values []string) (nodes []node) {
	name := "--" + FlagOf(setting.Key)
	switch {
	case len(values) == 0:
		return nil
	case setting.Form == Words:
		return []node{flagNode(name, sequence(strings.Split(strings.Join(values, ","), ",")))}
	case setting.Form == Texts:
		return []node{flagNode(name, sequence(values))}
	}
	for _, value := range values {
		if n, ok := l.flagValue(name, setting.Form, value); ok {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (l *loader) flagValue(name string, form Form, text string) (n node, ok bool) {
	if (form == TextOrMap || form == Tree) && strings.HasPrefix(strings.TrimSpace(text), "{") {
		return l.parseYAML(&source{path: name, text: text})
	}
	if form != Pairs && form != Tree {
		return flagNode(name, scalar(text)), true
	}
	key, value, ok := strings.Cut(text, "=")
	if !ok {
		l.fault(flag(name), "expected name=value, found %q", text)
		return n, false
	}
	keys := []string{key}
	if n = flagNode(name, scalar(value)); form == Tree {
		if keys = strings.Split(key, "."); strings.HasPrefix(value, "{") || strings.HasPrefix(value, "[") {
			n, ok = l.parseYAML(&source{path: name, text: value})
		}
	}
	for _, key := range slices.Backward(keys) {
		n.Node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(key), n.Node}}
	}
	return n, ok
}

func flagNode(name string, value *yaml.Node) node { return node{value, flag(name).source} }

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text}
}

func sequence(texts []string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for i, text := range texts {
		list.Content = append(list.Content, scalar(text))
		list.Content[i].Column = i + 1 // a value is known by its position
	}
	return list
}
