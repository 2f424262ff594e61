package schema

import (
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	tokenEscaper   = strings.NewReplacer("~", "~0", "/", "~1")
	tokenUnescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

func escapeToken(key string) string { return tokenEscaper.Replace(key) }

// tokens splits a JSON Pointer into keys.
func tokens(pointer string) []string {
	keys := strings.Split(pointer, "/")[1:]
	for i, key := range keys {
		keys[i] = tokenUnescaper.Replace(key)
	}
	return keys
}

// escapeURL writes a JSON Pointer as the validator writes it in a URL's fragment.
func escapeURL(pointer string) string {
	parts := strings.Split(pointer, "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return strings.Join(parts, "/")
}

func unescapeURL(fragment string) string {
	if pointer, err := url.PathUnescape(fragment); err == nil {
		return pointer
	}
	return fragment
}

func lookUp(document, pointer string) gjson.Result {
	value := gjson.Parse(document)
	for _, key := range tokens(pointer) {
		value = value.Get(gjson.Escape(key))
	}
	return value
}
