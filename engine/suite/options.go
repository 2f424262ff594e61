package suite

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/providers"
)

// optionSet is the options of one provider, as they are being set.
type optionSet struct {
	// value points to the provider's own struct. Without one, every provider's options are passed over.
	value     reflect.Value
	templates map[int]*template // by field
}

func newOptionSet(zero providers.Options) optionSet {
	if zero == nil {
		return optionSet{}
	}
	return optionSet{value: reflect.New(reflect.TypeOf(zero)), templates: map[int]*template{}}
}

// render returns the options for one case.
func (o optionSet) render(vars string) providers.Options {
	if !o.value.IsValid() {
		return nil
	}
	rendered := reflect.New(o.value.Type().Elem()).Elem()
	rendered.Set(o.value.Elem())
	for field, t := range o.templates {
		rendered.Field(field).Set(reflect.ValueOf(new(providers.Template(t.render(vars)))))
	}
	return rendered.Interface().(providers.Options)
}

// set returns the options that are not zero, by name.
func (o optionSet) set() map[string]json.RawMessage {
	set := map[string]json.RawMessage{}
	if o.value.IsValid() {
		for field, value := range o.value.Elem().Fields() {
			if !value.IsZero() {
				set[field.Tag.Get("option")], _ = json.Marshal(value.Interface())
			}
		}
	}
	return set
}

// files returns the files that the options name, but not the directories, which are there to be changed.
func (o optionSet) files() (files []string) {
	if o.value.IsValid() {
		for _, value := range o.value.Elem().Fields() {
			paths, _ := reflect.TypeAssert[[]providers.Path](value)
			for _, path := range paths {
				files = append(files, string(path))
			}
		}
	}
	return slices.DeleteFunc(files, isDir)
}

// options declares each provider's options from the tags of its struct.
func options(l *loader, key string, n node) layer {
	byProvider := map[string]declaration{}
	for _, provider := range l.Providers {
		can := provider.Capabilities()
		if can.Options == nil {
			continue
		}
		members := map[string]declaration{}
		for field := range reflect.TypeOf(can.Options).Fields() {
			members[field.Tag.Get("option")] = option(can.Name, field)
		}
		byProvider[can.Name] = group(members)
	}
	return group(byProvider)(l, key, n)
}

func option(provider string, field reflect.StructField) declaration {
	switch reflect.Zero(field.Type).Interface().(type) {
	case bool:
		return setField(provider, field, (*loader).boolean)
	case int:
		return setField(provider, field, (*loader).count)
	case float64:
		return setField(provider, field, (*loader).amount)
	case time.Duration:
		return setField(provider, field, (*loader).duration)
	case []string:
		return setField(provider, field, listOf((*loader).text))
	case []providers.Path:
		return setField(provider, field, listOf((*loader).pathOption))
	case json.RawMessage:
		return setField(provider, field, (*loader).objectOption)
	case *providers.Template:
		return set((*loader).template, func(s *settings, t *template) {
			if s.use == provider {
				s.options.templates[field.Index[0]] = t
			}
		})
	}
	if choices := strings.Fields(field.Tag.Get("choices")); len(choices) > 0 {
		return setField(provider, field, oneOf(field.Tag.Get("option"), choices...))
	}
	return setField(provider, field, (*loader).word)
}

func setField[T any](provider string, field reflect.StructField, read func(*loader, node) (T, bool)) declaration {
	return set(read, func(s *settings, value T) {
		if s.use == provider {
			s.options.value.Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(value))
		}
	})
}

func (l *loader) pathOption(n node) (providers.Path, bool) {
	path, ok := l.existing(n)
	if ok && !isDir(path) {
		_, _ = l.readBytes(path, maxFileSize)
	}
	return providers.Path(path), ok
}

func (l *loader) objectOption(n node) (json.RawMessage, bool) {
	if n.Kind != yaml.MappingNode {
		l.mismatch(n, "a map")
		return nil, false
	}
	text, ok := l.typedJSON(n)
	return json.RawMessage(text), ok
}
