// Package rawjson edits JSON as text, so that key order and the spelling of
// numbers survive: a model writes properties in the order its schema lists
// them, and 1.10 or 9007199254740993 must reach it as typed.
package rawjson

import (
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Member is one key of an object, with its value as JSON text.
type Member struct {
	Key   string
	Value string
}

// Object is a JSON object in its written order.
type Object []Member

// ParseObject splits valid JSON into its members. Anything but an object has none.
func ParseObject(text string) Object {
	value := gjson.Parse(text)
	if !value.IsObject() {
		return nil
	}
	var object Object
	for key, member := range value.All() {
		object = append(object, Member{key.Str, member.Raw})
	}
	return object
}

// Get returns the value of key, which does not exist if the key is absent.
func (o Object) Get(key string) gjson.Result {
	if i := o.index(key); i >= 0 {
		return gjson.Parse(o[i].Value)
	}
	return gjson.Result{}
}

// Has reports whether key is present.
func (o Object) Has(key string) bool { return o.index(key) >= 0 }

// Set replaces the value of key in place, or appends it.
func (o *Object) Set(key, value string) {
	if i := o.index(key); i >= 0 {
		(*o)[i].Value = value
		return
	}
	*o = append(*o, Member{key, value})
}

// Delete removes key.
func (o *Object) Delete(key string) {
	*o = slices.DeleteFunc(*o, func(m Member) bool { return m.Key == key })
}

// Only returns the members that have one of the keys.
func (o Object) Only(keys []string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return !slices.Contains(keys, m.Key) })
}

// Merge returns the object with another laid over it, object by object.
func (o Object) Merge(over Object) Object {
	merged := slices.Clone(o)
	for _, member := range over {
		if under := merged.Get(member.Key); under.IsObject() && gjson.Parse(member.Value).IsObject() {
			member.Value = ParseObject(under.Raw).Merge(ParseObject(member.Value)).String()
		}
		merged.Set(member.Key, member.Value)
	}
	return merged
}

// Keys lists the keys in order.
func (o Object) Keys() []string {
	keys := make([]string, len(o))
	for i, member := range o {
		keys[i] = member.Key
	}
	return keys
}

func (o Object) index(key string) int {
	return slices.IndexFunc(o, func(m Member) bool { return m.Key == key })
}

// String returns the object as JSON.
func (o Object) String() string {
	size := len("{}")
	for _, member := range o {
		size += len(member.Key) + len(member.Value) + len(`"":,`)
	}
	var text strings.Builder
	text.Grow(size)
	text.WriteByte('{')
	for i, member := range o {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(Quote(member.Key))
		text.WriteByte(':')
		text.WriteString(member.Value)
	}
	text.WriteByte('}')
	return text.String()
}

// Items yields the JSON text of each item of an array.
func Items(array gjson.Result) iter.Seq[string] {
	return func(yield func(string) bool) {
		array.ForEach(func(_, item gjson.Result) bool { return yield(item.Raw) })
	}
}

// Array joins JSON texts into an array.
func Array(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

// Strings returns an array of strings.
func Strings(values ...string) string {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = Quote(value)
	}
	return Array(items...)
}

// Quote returns s as a JSON string, with <, > and & left as they are.
func Quote(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return `"` + s + `"`
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSuffix(text.String(), "\n")
}
