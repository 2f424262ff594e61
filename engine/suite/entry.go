package suite

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/providers"
)

// entry is a provider under a name: a built-in one, perhaps tuned, or a variant of another entry.
type entry struct {
	name       located
	use        located
	executable located
	command    []string
	commandAt  position
	auth       located
	aliases    map[string]located
	account    string
	prices     Prices
	limit      Limit
	layer      layer

	// Once linked, an entry includes all that it takes from the one it uses.
	state    linkState
	provider providers.Provider
	limits   []Limit
	// missing is why the entry cannot be used on this machine.
	missing error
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
			"concurrency": func(n node) { e.limit.Concurrency, _ = l.count(n) },
			"rate":        func(n node) { e.limit.Gap = l.rate(n) },
			"account":     func(n node) { e.account, _ = l.word(n) },
			"price":       func(n node) { e.prices = l.prices(n) },
			"executable":  func(n node) { e.executable = l.executable(n) },
			"command":     func(n node) { e.command, e.commandAt = l.argv(n), n.at() },
			"auth":        func(n node) { e.auth = l.auth(n) },
			"aliases":     func(n node) { e.aliases = l.aliases(n) },
			"provider":    func(n node) { l.fault(n.at(), `a provider entry names what it builds on with "use"`) },
		})
		l.entries[name.Value] = e
	}
}

func (l *loader) auth(n node) located {
	auth, _ := oneOf("auth", providers.AuthAuto, providers.AuthLogin, providers.AuthKey)(l, n)
	return located{string(auth), n.at()}
}

func (l *loader) aliases(n node) map[string]located {
	aliases := map[string]located{}
	for name, model := range l.pairs(n) {
		aliases[name.Value], _ = l.located(model)
	}
	return aliases
}

// model reads a model, or an alias for one. An effort after an alias replaces the alias's own.
func (e *entry) model(text string) (providers.Model, error) {
	if alias, known := e.aliases[text]; known {
		return e.provider.ParseModel(alias.text)
	}
	name, effort, _ := strings.Cut(text, "@")
	if alias, known := e.aliases[name]; known {
		model, _ := e.provider.ParseModel(alias.text) // checked with its entry
		text = model.Name + "@" + effort
	}
	return e.provider.ParseModel(text)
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
	l.addAuto()
	for _, name := range sortedKeys(l.entries) {
		l.link(l.entries[name])
	}
}

// addAuto makes "auto" a variant of the first CLI installed. With no environment to look in, it is checked as the first there is.
func (l *loader) addAuto() {
	auto := cmp.Or(l.entries[providers.Auto], &entry{name: located{text: providers.Auto}})
	if l.entries[providers.Auto] = auto; auto.use.text != "" || len(l.Providers) == 0 {
		return
	}
	chosen := l.Providers[0]
	if l.Environ != nil {
		installed, err := providers.Choose(l.Providers, providers.Auto, providers.Env{Inherited: l.Environ})
		chosen, auto.missing = cmp.Or(installed, chosen), err
	}
	auto.use = located{chosen.Capabilities().Name, auto.name.at}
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
	if e.limit != (Limit{}) {
		e.limit.Entry = e.name.text
		e.limits = []Limit{e.limit}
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
		e.auth, e.missing = cmp.Or(e.auth, base.auth), cmp.Or(e.missing, base.missing)
		e.account, e.aliases, e.prices = cmp.Or(e.account, base.account), merged(base.aliases, e.aliases), merged(base.prices, e.prices)
		if e.command == nil {
			e.command, e.commandAt = base.command, base.commandAt
		}
	}
	l.checkProgram(e)
}

func merged[M ~map[string]V, V any](under, over M) M {
	both := M{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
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
	if e.auth.text != "" && !e.auth.is(string(providers.AuthAuto)) && !can.ChoosesAuth {
		l.fault(e.auth.at, "%s cannot be held to auth %q", can.Name, e.auth.text)
	}
	for _, alias := range e.aliases {
		if _, err := e.provider.ParseModel(alias.text); err != nil {
			l.fault(alias.at, "%s: %v", can.Name, err)
		}
	}
}
