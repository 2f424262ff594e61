package oneshot

import (
	"regexp"
	"slices"
	"strings"
)

const (
	maxRemark   = 1000
	maxWarnings = 20
)

// escapes matches a terminal's control sequences and operating system commands.
var escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b]*(?:\a|\x1b\\)`)

// StripEscapes removes colours and cursor movements from text meant for a terminal.
func StripEscapes(text string) string { return escapes.ReplaceAllString(text, "") }

// clip shortens a remark at a space, so that no part of a secret is left to escape masking.
func clip(remark string) string {
	if len(remark) <= maxRemark {
		return remark
	}
	return remark[:strings.LastIndexByte(remark[:maxRemark], ' ')+1] + "…"
}

// Warn adds a warning, unless it is there already or there are plenty.
func Warn(warnings *[]string, warning string) {
	if warning = clip(warning); len(*warnings) < maxWarnings && !slices.Contains(*warnings, warning) {
		*warnings = append(*warnings, warning)
	}
}
