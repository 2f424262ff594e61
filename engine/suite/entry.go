package suite

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/providers"
)

// entry is a provider under a name: a built-in one, perhaps tuned, or a variant of another entry.
type entry struct {
	name        located
	use         located
	executable  located
	command     []string
	commandAt   position
	concurrency int
	layer       layer

	// Once linked, an entry includes all that it takes from the one it uses.
	state    linkState
	provider providers.Provider
	limits   []Limit
}

type linkState int

const (
	unlinked linkState = iota
	linking
	linked
)

func (l *loader) readEntries(n node) {
	for name, value := range l.pairs(n) {
		e := &entry{name: located{name.Value, name.at()}}
		if strings.Contains(name.Value, ":") {
			l.fault(name.at(), `a provider's name cannot hold ":", which starts the model`)
		}
		e.layer = l.layer(value, "", declarations, map[string]func(node){
			"use":         func(n node) { e.use, _ = l.located(n) },
			"concurrency": func(n node) { e.concurrency, _ = l.count(n) },
			"executable":  func(n node) { e.executable = l.executable(n) },
			"command":     func(n node) { e.command, e.commandAt = l.argv(n), n.at() },
			"provider":    func(n node) { l.fault(n.at(), `a provider entry names what it builds on with "use"`) },
		})
		l.entries[name.Value] = e
	}
}

func (l *loader) executable(n node) located {
	program, ok := l.located(n)
	if ok && strings.ContainsAny(program.text, `/`+string(os.PathSeparator)) {
		program.text = resolvePath(l.suite.Dir, program.text)
	}
	return program
}

// argv reads a command, with the words that start with ./ or ../ made absolute.
func (l *loader) argv(n node) []string {
	if n.Kind != yaml.SequenceNode || len(n.Content) == 0 {
		l.mismatch(n, "a program and its arguments, as in [python3, ./answer.py]")
		return []string{""}
	}
	var words []string
	for i, item := range n.items() {
		word, _ := l.text(item)
		if isExplicitlyRelative(word) || i == 0 && strings.Contains(word, "/") {
			word = resolvePath(l.suite.Dir, word)
			// The program and its script must exist. A later word may name an output.
			if _, err := os.Stat(word); err != nil && i <= 1 && isExplicitlyRelative(item.Value) {
				l.fault(item.at(), "%v", explainOpen(word, err))
			} else if isExplicitlyRelative(item.Value) {
				_, _ = l.readBytes(word, maxFileSize)
			}
		}
		words = append(words, word)
	}
	return words
}

func (l *loader) linkEntries() {
	for _, provider := range l.Providers {
		if name := provider.Capabilities().Name; l.entries[name] == nil {
			l.entries[name] = &entry{name: located{text: name}}
		}
	}
	for _, name := range sortedKeys(l.entries) {
		l.link(l.entries[name])
	}
}

func (l *loader) link(e *entry) {
	if e.state == linking {
		l.fault(e.use.at, "provider %q ends up using itself", e.name.text)
	}
	if e.state != unlinked {
		return
	}
	e.state = linking
	defer func() { e.state = linked }()
	if e.concurrency > 0 {
		e.limits = []Limit{{e.name.text, e.concurrency}}
	}

	use := cmp.Or(e.use, e.name)
	switch base := l.entries[use.text]; base {
	case e:
		l.linkBuiltIn(e, use)
	case nil:
		l.fault(use.at, "%s", spell.Unknown("provider", use.text, slices.DeleteFunc(sortedKeys(l.entries), e.name.is)))
	default:
		l.link(base)
		e.provider, e.executable = base.provider, cmp.Or(e.executable, base.executable)
		e.layer, e.limits = slices.Concat(base.layer, e.layer), append(e.limits, base.limits...)
		if e.command == nil {
			e.command, e.commandAt = base.command, base.commandAt
		}
	}
	l.checkProgram(e)
}

func (v located) is(text string) bool { return v.text == text }

func (l *loader) linkBuiltIn(e *entry, use located) {
	var names []string
	for _, provider := range l.Providers {
		names = append(names, provider.Capabilities().Name)
		if use.is(provider.Capabilities().Name) {
			e.provider = provider
			return
		}
	}
	if !e.layer.sets("use") { // misspelt, and reported
		l.fault(use.at, `%s (an entry under a name of your own needs "use")`, spell.Unknown("provider", use.text, names))
	}
}

func (l *loader) checkProgram(e *entry) {
	if e.provider == nil {
		return
	}
	can := e.provider.Capabilities()
	if e.command != nil && !can.NeedsCommand {
		l.fault(e.commandAt, `%s takes no "command"`, can.Name)
	}
	if e.executable.text != "" && (can.NeedsCommand || can.InProcess) {
		l.fault(e.executable.at, `%s takes no "executable"`, can.Name)
	}
}
