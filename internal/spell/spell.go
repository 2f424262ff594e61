// Package spell finds the valid name that a mistyped one was meant to be.
package spell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const longestList = 24

// Nearest returns the name closest to word, if any is close enough to be what was meant.
func Nearest(word string, names []string) (string, bool) {
	nearest, least := "", max(1, (len(word)+1)/3)+1
	for _, name := range names {
		if len(name)-len(word) >= least || len(word)-len(name) >= least {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(name)); d < least {
			nearest, least = name, d
		}
	}
	return nearest, nearest != ""
}

// distance counts edits, and letters typed in the wrong order as one.
func distance(a, b string) int {
	edits := levenshtein.ComputeDistance(a, b)
	if edits == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b)))) {
		return 1
	}
	return edits
}

// Unknown describes a bad name, with the nearest valid one or else the choice.
func Unknown(kind, word string, names []string) string {
	message := fmt.Sprintf("unknown %s %q", kind, word)
	if nearest, ok := Nearest(word, names); ok {
		return fmt.Sprintf("%s; did you mean %q?", message, nearest)
	}
	switch {
	case len(names) == 0:
		return message + "; there is none"
	case len(names) > longestList:
		return fmt.Sprintf("%s; expected one of: %s and %d more", message, strings.Join(names[:longestList], ", "), len(names)-longestList)
	default:
		return message + "; expected one of: " + strings.Join(names, ", ")
	}
}
