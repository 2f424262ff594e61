package suite

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

var (
	// separatorLine is how Excel is told the delimiter.
	separatorLine = regexp.MustCompile(`^"?sep=(.)"?\n`)
	totalLabel    = regexp.MustCompile(`(?i)^\s*(?:grand )?totals?:?\s*$`)
)

func (l *loader) delimiter(n node) (rune, bool) {
	if n.Value == "tab" || n.Value == `\t` {
		return '\t', true
	}
	r, size := utf8.DecodeRuneInString(n.Value)
	if size == 0 || size != len(n.Value) || strings.ContainsRune("\"\r\n\x00\uFFFD", r) {
		l.mismatch(n, `one character, such as ";", or "tab"`)
		return 0, false
	}
	return r, true
}

// table reads delimited text. Its first row that is not blank names the columns.
type table struct {
	*csv.Reader
	header     []string
	headerLine int
}

func openTable(text string, delimiter rune) (*table, error) {
	t := &table{Reader: csv.NewReader(strings.NewReader(text))}
	t.Comma, t.FieldsPerRecord, t.ReuseRecord = delimiter, -1, true
	header, line, err := t.next()
	for _, name := range header {
		t.header = append(t.header, strings.TrimSpace(name))
	}
	t.headerLine = line
	// A header typed as "a, b" shows that the space belongs to the delimiter.
	t.TrimLeadingSpace = delimiter != '\t' && len(header) > 1 &&
		!slices.ContainsFunc(header[1:], func(name string) bool { return !strings.HasPrefix(name, " ") })
	return t, err
}

// next skips the blank rows that spreadsheets leave.
func (t *table) next() (cells []string, line int, err error) {
	for {
		if cells, err = t.Read(); err != nil {
			return nil, 0, err
		}
		if slices.ContainsFunc(cells, isFilled) {
			line, _ = t.FieldPos(0)
			return cells, line, nil
		}
	}
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

// chooseDelimiter takes the one that splits the header into the most columns.
func (c *collector) chooseDelimiter() (text string, delimiter rune) {
	text, delimiter = c.set.source.text, c.delimiter
	if match := separatorLine.FindStringSubmatch(text); match != nil {
		text = text[len(match[0])-1:] // a blank line keeps the numbering
		if delimiter == 0 {
			delimiter, _ = utf8.DecodeRuneInString(match[1])
		}
	}
	candidates := []rune{',', '\t', ';'}
	if delimiter != 0 {
		return text, delimiter
	} else if strings.HasSuffix(strings.ToLower(c.set.source.path), ".tsv") {
		candidates = []rune{'\t', ',', ';'}
	}
	widest := -1
	for _, candidate := range candidates {
		if t, _ := openTable(text, candidate); len(t.header) > widest {
			delimiter, widest = candidate, len(t.header)
		}
	}
	return text, delimiter
}

func (c *collector) readTable() {
	t, err := openTable(c.chooseDelimiter())
	if err != nil {
		c.tableFault(err)
		return
	}
	if name, found := repeated(t.header); found {
		c.fault(position{c.set.source, t.headerLine, 1}, "column %q is named twice", name)
		return
	}

	c.set.columns = t.header
	fields := make(rawjson.Object, 0, len(t.header))
	totalLine := 0
	for !c.hopeless() {
		cells, line, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			c.tableFault(err)
			continue
		}
		if !c.fitsHeader(t, cells, line) {
			if len(c.set.rows) == 0 {
				return // the header is at fault, and every row would say so
			}
			continue
		}
		fields = fields[:0]
		for i, name := range t.header {
			if name != "" {
				fields = append(fields, rawjson.Member{Key: name, Value: rawjson.Quote(cells[i])})
			}
		}
		c.add(fields, position{c.set.source, line, 1})
		if totalLine = 0; slices.Contains(cells, "") && totalLabel.MatchString(cells[0]) {
			totalLine = line
		}
	}
	if totalLine > 0 {
		c.fault(position{c.set.source, totalLine, 1}, "this last row looks like a total; delete it, or move it up if it is a case")
	}
}

func (c *collector) fitsHeader(t *table, cells []string, line int) bool {
	at := position{c.set.source, line, 1}
	named := len(t.header)
	for named > 0 && t.header[named-1] == "" {
		named--
	}
	overfull := len(cells) > named && slices.ContainsFunc(cells[named:], isFilled)
	if !overfull && len(cells) >= named {
		repeatsHeader := len(c.set.rows) > 0 && named > 1 && slices.Equal(cells[:named], t.header[:named])
		if repeatsHeader {
			c.fault(at, "this row repeats the header; delete it")
		}
		return !repeatsHeader
	}

	message := fmt.Sprintf("the header names %s and this row has %d", terminal.Count(named, "column"), len(cells))
	if overfull {
		message += fmt.Sprintf("; put quotes around a cell that holds %q", t.Comma)
	}
	if len(c.set.rows) == 0 || named == 1 {
		message += fmt.Sprintf(`; if line %d is a title, delete it; if another character splits the columns, set "delimiter"`, t.headerLine)
	}
	c.fault(at, "%s", message)
	return false
}

func (c *collector) tableFault(err error) {
	parse, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case !ok: // an empty file
	case errors.Is(parse, csv.ErrBareQuote):
		c.fault(position{c.set.source, parse.Line, parse.Column},
			`a cell that holds " must be in quotes, right after the delimiter, with each " inside it doubled`)
	default:
		c.fault(position{c.set.source, parse.StartLine, 1}, `a quoted cell in this row is not closed, or holds a " that is not doubled`)
	}
}
