package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

const (
	// How much of a long source line is shown before and after the fault.
	contextBefore = 80
	contextAfter  = 80
	maxMessage    = 600
)

func printFaults(w io.Writer, faults suite.Faults) {
	for _, fault := range faults {
		fault.Message = terminal.Shorten(fault.Message, maxMessage)
		fmt.Fprintln(w, terminal.Line(fault.Error()))
		if fault.Source == "" {
			continue
		}
		source := []rune(strings.ReplaceAll(fault.Source, "\t", " "))
		column := min(max(fault.Column-1, 0), len(source))
		before := terminal.Line(string(source[max(column-contextBefore, 0):column]))
		if column > contextBefore {
			before = "…" + before
		}
		after := terminal.Line(terminal.Shorten(string(source[column:]), contextAfter))
		number := strconv.Itoa(fault.Line)
		fmt.Fprintf(w, "  %s | %s%s\n  %*s | %*s^\n", number, before, after, len(number), "", cells(before), "")
	}
	if len(faults) > 1 {
		fmt.Fprintf(w, "%d faults.\n", len(faults))
	}
}

// cells returns how wide text is on a terminal.
func cells(text string) (n int) {
	for _, r := range text {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}
