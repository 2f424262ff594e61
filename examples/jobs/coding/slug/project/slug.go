// Package slug makes titles fit for addresses.
package slug

import (
	"regexp"
	"strings"
)

var other = regexp.MustCompile(`[^a-z0-9]`)

// Of returns a title's words in lower case, joined by hyphens.
func Of(title string) string {
	return other.ReplaceAllString(strings.ToLower(title), "-")
}
