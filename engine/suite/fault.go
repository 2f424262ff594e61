package suite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Fault is one mistake in a job file, a file it names, or an option.
type Fault struct {
	// File is the name of the flag for a mistake in an option.
	File string
	// Line and Column count from 1, and are 0 where there is no place to point at.
	Line, Column int
	Message      string
	// Source is the text of the line.
	Source string
}

func (f Fault) Error() string {
	if f.Line == 0 {
		return f.File + ": " + f.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
}

// Faults is every mistake found, the job file's first, each file's in order.
type Faults []Fault

func (faults Faults) Error() string {
	lines := make([]string, len(faults))
	for i, fault := range faults {
		lines[i] = fault.Error()
	}
	return strings.Join(lines, "\n")
}

// tidy sorts the faults, and drops the repeats that aliases and shared settings cause.
func (faults Faults) tidy(jobFile string) Faults {
	rank := func(f Fault) string {
		if f.File == jobFile {
			return ""
		}
		return f.File
	}
	slices.SortFunc(faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(faults)
}

// source is the text of an input file.
type source struct {
	path   string
	text   string
	starts []int // of each line, found when first needed
}

// position is a place in a source.
type position struct {
	source       *source
	line, column int
}

// flag is the position of a mistake in an option.
func flag(name string) position { return position{source: &source{path: name}} }

func (s *source) lineStarts() []int {
	if s.starts == nil {
		offset := 0
		for line := range strings.Lines(s.text) {
			s.starts = append(s.starts, offset)
			offset += len(line)
		}
		s.starts = append(s.starts, offset)
	}
	return s.starts
}

func (s *source) line(number int) string {
	starts := s.lineStarts()
	if number < 1 || number >= len(starts) {
		return ""
	}
	return strings.TrimRight(s.text[starts[number-1]:starts[number]], "\r\n")
}

func (s *source) at(offset int) position {
	starts := s.lineStarts()
	line, exact := slices.BinarySearch(starts[:max(len(starts)-1, 1)], offset)
	if exact {
		line++
	}
	return position{s, line, utf8.RuneCountInString(s.text[starts[line-1]:min(offset, len(s.text))]) + 1}
}

// find moves on to the next place where fragment stands, if there is one.
func (p position) find(fragment string) position {
	starts := p.source.lineStarts()
	if p.line < 1 || p.line >= len(starts) {
		return p
	}
	offset := starts[p.line-1]
	for range p.column - 1 {
		_, size := utf8.DecodeRuneInString(p.source.text[offset:])
		offset += size
	}
	if ahead := strings.Index(p.source.text[offset:], fragment); ahead >= 0 {
		return p.source.at(offset + ahead)
	}
	return p
}

func (l *loader) fault(at position, format string, args ...any) {
	l.faults = append(l.faults, Fault{at.source.path, at.line, at.column, fmt.Sprintf(format, args...), at.source.line(at.line)})
}
