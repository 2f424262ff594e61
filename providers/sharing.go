package providers

import "fmt"

// Sharing describes how a long-lived process of a CLI serves many calls.
type Sharing struct {
	// ByDirectory says that a process, or what it has loaded, is tied to the path of a directory.
	ByDirectory bool
	// NotUnder says, by policy, what would not be the same.
	NotUnder map[Policy]string
	// HidesToolFailures says that it then shows a tool that has failed as one that worked.
	HidesToolFailures bool
}

// Sharer is an [Agent] whose [Capabilities] have [Sharing].
type Sharer interface {
	// Close ends its long-lived processes. No call may be under way.
	Close()
}

// WhyNotShared says why a shared process would not give a request the same result as one of its own. It is empty if it would.
func (c Capabilities) WhyNotShared(r Request) string {
	var permissive []string
	if r.Options != nil {
		permissive = r.Options.Permissive()
	}
	switch {
	case c.InProcess:
	case c.Sharing == nil:
		return "it has no way to serve more than one trial"
	case r.KeepsAnySession():
		return "a session that is kept needs a process of its own"
	case len(permissive) > 0:
		return fmt.Sprintf("option %q is for a process that runs one prompt", permissive[0])
	case c.Sharing.NotUnder[c.PolicyOr(r.Policy)] != "":
		return fmt.Sprintf("under policy %q, %s", c.PolicyOr(r.Policy), c.Sharing.NotUnder[c.PolicyOr(r.Policy)])
	case c.Sharing.HidesToolFailures && r.MaxToolFailures > 0:
		return `it would not show the failures that "max_tool_failures" counts`
	}
	return ""
}

// ReusesDirectories reports whether such requests are cheaper if they follow each other at the same path.
func (c Capabilities) ReusesDirectories(r Request) bool {
	return r.SharedProcess && c.Sharing != nil && c.Sharing.ByDirectory
}
