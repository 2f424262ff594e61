package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/spell"
)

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
			known := slices.Concat(sortedKeys(own), slices.DeleteFunc(sortedKeys(declared), func(name string) bool { return own[name] != nil }))
			l.unknownKey(key, known)
			if meant, ok := spell.Nearest(key.Value, known); ok { // so that it is not also reported as missing
				inline = append(inline, assignment{key: prefix + strings.TrimSuffix(meant, "_file"), at: key.at()})
			}
		}
	}
	if workspace, set := inline.last("workspace"); set && inline.sets("cwd") {
		l.fault(workspace.at, `"cwd" runs in place and "workspace" in a copy; keep one`)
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
