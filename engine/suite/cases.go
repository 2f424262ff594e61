package suite

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/htmlindex"
	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/spell"
)

// maxCaseFaults keeps a file that is wrong on every row from burying the other faults.
const maxCaseFaults = 20

// testCase is one row of variables.
type testCase struct {
	id           string
	vars         string // a JSON object
	line, column int32
}

type caseSet struct {
	source *source
	rows   []testCase
	// columns are a table's. Its variables match them in any letter case.
	columns []string
}

var oneEmptyCase = &caseSet{rows: []testCase{{id: "default", vars: "{}"}}}

func (c *caseSet) String() string { return fmt.Sprintf("%p", c) }

func (c *caseSet) at(row testCase) position {
	return position{c.source, int(row.line), int(row.column)}
}

// caseFile is the long form of the cases setting.
type caseFile struct {
	path, idField, charset string
	delimiter              rune
}

func (l *loader) cases(n node) (*caseSet, bool) {
	if n.Kind == yaml.SequenceNode {
		return once(l.inlineCases, n.at(), func() *caseSet {
			c := l.collect(n.source, "")
			c.addYAML(n)
			return c.finish(n.at())
		})
	}
	file, ok := l.caseFile(n)
	if !ok {
		return nil, false
	}
	return once(l.caseFiles, file, func() *caseSet { return l.readCases(n.at(), file) })
}

func (l *loader) caseFile(n node) (file caseFile, ok bool) {
	if n.Kind != yaml.MappingNode {
		file.path, ok = l.pathOf(n)
		return file, ok
	}
	before := len(l.faults)
	l.fields(n, map[string]func(node){
		"file":      func(n node) { file.path, _ = l.pathOf(n) },
		"id":        func(n node) { file.idField, _ = l.word(n) },
		"delimiter": func(n node) { file.delimiter, _ = l.delimiter(n) },
		"encoding": func(n node) {
			if _, err := htmlindex.Get(n.Value); err != nil {
				l.mismatch(n, "an encoding such as windows-1252, shift_jis or utf-16le")
			}
			file.charset = n.Value
		},
	})
	if file.path == "" && len(l.faults) == before {
		l.fault(n.at(), `these cases have no "file"`)
	}
	return file, len(l.faults) == before
}

func (l *loader) readCases(from position, file caseFile) *caseSet {
	read, known := caseFormats[strings.ToLower(filepath.Ext(file.path))]
	if file.delimiter != 0 {
		read, known = (*collector).readTable, true
	}
	if !known {
		l.fault(from, `cannot tell the format of %s; name it %s, or set "delimiter"`, file.path, strings.Join(sortedKeys(caseFormats), ", "))
		return nil
	}
	charset, _ := htmlindex.Get(cmp.Or(file.charset, "none")) // nil when not set
	s, ok := l.read(from, textFile{
		path: file.path, limit: maxCasesFileSize, charset: charset,
		remedy: `, or set "encoding", as in cases: {file: …, encoding: windows-1252}`,
	})
	if !ok {
		return nil
	}
	l.hide(file.path)
	c := l.collect(s, file.idField)
	c.delimiter = file.delimiter
	read(c)
	return c.finish(from)
}

var caseFormats = map[string]func(*collector){
	".csv": (*collector).readTable, ".tsv": (*collector).readTable,
	".json": (*collector).readJSON, ".jsonl": (*collector).readJSON, ".ndjson": (*collector).readJSON,
	".yaml": (*collector).readYAML, ".yml": (*collector).readYAML,
}

// collector gathers the rows of one source, and gives them ids.
type collector struct {
	*loader
	set          *caseSet
	idField      string
	delimiter    rune
	lines        map[string]int // by id
	copies       map[string]int // by digest, where there is more than one
	faultsBefore int
}

func (l *loader) collect(s *source, idField string) *collector {
	return &collector{
		loader: l, set: &caseSet{source: s}, idField: idField,
		lines: map[string]int{}, copies: map[string]int{}, faultsBefore: len(l.faults),
	}
}

func (c *collector) hopeless() bool { return len(c.faults)-c.faultsBefore >= maxCaseFaults }

func (c *collector) finish(from position) *caseSet {
	switch {
	case c.hopeless():
		c.fault(from, "gave up on these cases after %d faults", maxCaseFaults)
	case len(c.faults) == c.faultsBefore && len(c.set.rows) == 0:
		c.fault(from, "there are no cases here, so nothing would run")
	}
	if len(c.faults) > c.faultsBefore {
		return nil
	}
	return c.set
}

func (c *collector) add(fields rawjson.Object, at position) {
	row := testCase{vars: fields.String(), line: int32(at.line), column: int32(at.column)}
	idIndex := slices.IndexFunc(fields, func(m rawjson.Member) bool { return m.Key == cmp.Or(c.idField, "id") })
	if idIndex < 0 {
		idIndex = slices.IndexFunc(fields, func(m rawjson.Member) bool { return strings.EqualFold(m.Key, cmp.Or(c.idField, "id")) })
	}

	switch {
	case idIndex >= 0:
		id := gjson.Parse(fields[idIndex].Value)
		row.id = strings.TrimSpace(textOf(id))
		if row.id == "" || id.Type == gjson.Null || id.Type == gjson.JSON {
			c.fault(at, "this case's %q must be text or a number, and not empty", fields[idIndex].Key)
			return
		}
	case c.idField != "":
		c.fault(at, "%s", spell.Unknown("id field", c.idField, fields.Keys()))
		return
	default:
		row.id = digestOf(fields)
		if _, seen := c.lines[row.id]; seen {
			c.copies[row.id]++
			row.id += "-" + strconv.Itoa(c.copies[row.id]+1)
		}
	}
	if first, taken := c.lines[row.id]; taken {
		c.fault(at, "case id %q is already used on line %d", row.id, first)
		return
	}
	c.lines[row.id] = at.line
	c.set.rows = append(c.set.rows, row)
}

// digestOf depends on neither the order and letter case of the names nor the file's format.
func digestOf(fields rawjson.Object) string {
	sorted := slices.Clone(fields)
	for i := range sorted {
		sorted[i].Key = strings.ToLower(sorted[i].Key)
	}
	slices.SortStableFunc(sorted, func(a, b rawjson.Member) int { return strings.Compare(a.Key, b.Key) })
	var content []byte
	for _, field := range sorted {
		for _, text := range []string{field.Key, textOf(gjson.Parse(field.Value))} {
			content = append(append(strconv.AppendInt(content, int64(len(text)), 10), ':'), text...)
		}
	}
	digest := sha256.Sum256(content)
	return hex.EncodeToString(digest[:8])
}

func (c *collector) readYAML() {
	if root, ok := c.parseYAML(c.set.source); ok {
		c.addYAML(root)
	}
}

func (c *collector) addYAML(list node) {
	if list.Kind != yaml.SequenceNode {
		c.mismatch(list, "a list of cases")
		return
	}
	for _, item := range list.items() {
		if c.hopeless() {
			return
		}
		if item.Kind != yaml.MappingNode {
			c.mismatch(item, "a map of variables")
		} else if text, ok := c.json(item); ok {
			c.add(rawjson.ParseObject(text), item.at())
		}
	}
}
