package export

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// Rows are the trials of a run, each beside its case.
type Rows struct {
	*manifest.View
	// Statuses, if any are given, are those to keep.
	Statuses []manifest.Status
	// BOM begins a CSV with a byte order mark.
	BOM bool
}

// row is a stored result, by its keys.
type row map[string]gjson.Result

func (rows Rows) each(visit func(row) error) error {
	r := row{}
	return rows.EachJSON(func(text []byte) error {
		clear(r)
		for key, value := range gjson.ParseBytes(text).All() {
			r[key.Str] = value
		}
		if len(rows.Statuses) > 0 && !slices.Contains(rows.Statuses, manifest.Status(r["status"].Str)) {
			return nil
		}
		return visit(r)
	})
}

// answer is the JSON if that fits the schema, and otherwise the text.
func (r row) answer() gjson.Result {
	if r["json"].Type != gjson.Null && (r["reason"].Type == gjson.Null || len(r["checks"].Array()) > 0) {
		return r["json"]
	}
	return r["text"]
}

// facts are the columns that say how a trial went, with where each is in a result.
var facts = []struct{ name, key, path string }{
	{"status", "status", ""},
	{"reason", "reason", "kind"},
	{"message", "reason", "message"},
	{"trial", "id", ""},
	{"job", "job", ""},
	{"case", "case", ""},
	{"provider", "provider", ""},
	{"repeat", "repeat", ""},
	{"model", "model", ""},
	{"repairs", "repairs", ""},
	{"duration_ms", "duration_ms", ""},
	{"input_tokens", "usage", "input"},
	{"output_tokens", "usage", "output"},
	{"cost_usd", "cost_usd", ""},
}

func (r row) fact(i int) gjson.Result {
	if facts[i].path != "" {
		return r[facts[i].key].Get(facts[i].path)
	}
	return r[facts[i].key]
}

// names are those of an object's members, in the order that they were first seen.
type names struct {
	list   []string
	places map[string]int
}

func (n *names) note(object gjson.Result) {
	for key := range object.All() {
		if _, seen := n.places[key.Str]; !seen {
			n.places[key.Str], n.list = len(n.list), append(n.list, key.Str)
		}
	}
}

// layout is the columns of all the rows.
type layout struct {
	vars, fields names
	// wholeAnswer says that some answer is not an object.
	wholeAnswer bool
	// casesRepeat says that a case's id would not tell the rows apart.
	casesRepeat bool
}

// maxFields keeps answers whose keys are data from making a table of any width.
const maxFields = 1000

func (rows Rows) layout() (*layout, error) {
	l := &layout{vars: names{places: map[string]int{}}, fields: names{places: map[string]int{}}}
	const groupsOfOneArm = 2 // the provider's and the job's
	l.casesRepeat = len(rows.Summary.Groups) > groupsOfOneArm
	rows.Statuses = nil // so that every selection has the same columns
	err := rows.each(func(r row) error {
		l.vars.note(r["vars"])
		l.casesRepeat = l.casesRepeat || r["repeat"].Int() > 1
		if answer := r.answer(); answer.IsObject() && len(l.fields.list) <= maxFields {
			l.fields.note(answer)
		} else if answer.Type != gjson.Null {
			l.wholeAnswer = true
		}
		return nil
	})
	if len(l.fields.list) > maxFields {
		l.fields, l.wholeAnswer = names{}, true
	}
	return l, err
}

// own returns the name for a column of ours. The user's own keep theirs.
func (l *layout) own(name string) string {
	for slices.ContainsFunc(l.vars.list, func(taken string) bool { return strings.EqualFold(taken, name) }) {
		name = "result_" + name
	}
	return name
}

// CSV writes a row for each trial: the case's columns, the answer's fields, and how it went.
func (rows Rows) CSV(w io.Writer) error {
	l, err := rows.layout()
	if err != nil {
		return err
	}
	header := slices.Clone(l.vars.list)
	for _, field := range l.fields.list {
		header = append(header, l.own("answer."+field))
	}
	if l.wholeAnswer {
		header = append(header, l.own("answer"))
	}
	for _, fact := range facts {
		header = append(header, l.own(fact.name))
	}
	if rows.BOM {
		fmt.Fprint(w, "\ufeff")
	}
	table := csv.NewWriter(w)
	write := func(cells []string) error {
		for i, text := range cells {
			cells[i] = cell(text)
		}
		return table.Write(cells)
	}
	_ = write(header) // the writer keeps its first error

	cells := make([]string, len(header))
	err = rows.each(func(r row) error {
		clear(cells)
		for key, value := range r["vars"].All() {
			cells[l.vars.places[key.Str]] = textOf(value)
		}
		if answer := r.answer(); answer.IsObject() && l.fields.places != nil {
			for key, value := range answer.All() {
				cells[len(l.vars.list)+l.fields.places[key.Str]] = textOf(value)
			}
		} else if l.wholeAnswer {
			cells[len(cells)-len(facts)-1] = textOf(answer)
		}
		for i := range facts {
			cells[len(cells)-len(facts)+i] = textOf(r.fact(i))
		}
		return write(cells)
	})
	table.Flush()
	return cmp.Or(err, table.Error())
}

// textOf keeps a number as it was written.
func textOf(value gjson.Result) string {
	if value.Type == gjson.String || value.Type == gjson.Null {
		return value.Str
	}
	return value.Raw
}

var plainNumber = regexp.MustCompile(`^\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*$`)

// cell puts an apostrophe before what a spreadsheet would take for a formula.
func cell(text string) string {
	text = printable(text)
	first, _ := utf8.DecodeRuneInString(strings.TrimSpace(text))
	if strings.ContainsRune("=+-@＝＋－＠", first) && !plainNumber.MatchString(text) {
		return "'" + text
	}
	return text
}

// JSONL writes an object for each trial that can be a case of another suite: an id of its own, the case's variables, the answer, and how it went.
func (rows Rows) JSONL(w io.Writer) error {
	l, err := rows.layout()
	if err != nil {
		return err
	}
	idKey := "case"
	if l.casesRepeat {
		idKey = "id"
	}
	answer, prompt, sourceID := l.own("answer"), l.own("prompt"), l.own("source_id")
	factNames := make([]string, len(facts))
	for i, fact := range facts {
		factNames[i] = l.own(fact.name)
	}
	return rows.each(func(r row) error {
		line := rawjson.Object{{Key: "id", Value: r[idKey].Raw}}
		add := func(key string, value gjson.Result) {
			line = append(line, rawjson.Member{Key: key, Value: cmp.Or(value.Raw, "null")})
		}
		for key, value := range r["vars"].All() {
			if key.Str != "id" {
				add(key.Str, value)
			} else if textOf(value) != r[idKey].Str {
				add(sourceID, value)
			}
		}
		add(answer, r.answer())
		add(prompt, r["prompt"])
		for i, name := range factNames {
			add(name, r.fact(i))
		}
		_, err := fmt.Fprintf(w, "%s\n", terminal.JSON([]byte(line.String())))
		return err
	})
}
