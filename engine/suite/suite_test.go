package suite_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// trials loads a job file that stands beside files, and returns each trial's id and prompt.
func trials(t *testing.T, jobFile string, files map[string]string) (all [][2]string) {
	t.Helper()
	dir := t.TempDir()
	files["suite.yaml"] = jobFile
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, err := suite.Load(filepath.Join(dir, "suite.yaml"), suite.Options{Providers: builtin.Providers()})
	if err != nil {
		t.Fatal(err)
	}
	for ordinal := range s.Len() {
		trial := s.Trial(ordinal)
		all = append(all, [2]string{trial.ID, trial.Request.Prompt})
	}
	return all
}

func TestEveryWayToSaveCasesGivesTheSameTrials(t *testing.T) {
	const clean = "id,text\n007,1.10\nno,\"é, {{ id }}\n${HOME}\"\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := [][2]string{{"job/007/echo/1", "1.10"}, {"job/no/echo/1", "é, {{ id }}\n${HOME}"}}
	for name, c := range map[string]struct{ file, more, content string }{
		"CSV":             {"c.csv", "", clean},
		"BOM":             {"c.csv", "", "\uFEFF" + clean},
		"UTF-16":          {"c.CSV", "", utf16},
		"Windows":         {"c.csv", "encoding: windows-1252", "id,text\r\n007,1.10\r\nno,\"\xe9, {{ id }}\r\n${HOME}\"\r\n"},
		"semicolons":      {"c.csv", "", "id;text\n007;1.10\nno;\"é, {{ id }}\n${HOME}\""},
		"sep line":        {"c.csv", "", "sep=|\nid|text\n007|1.10\nno|\"é, {{ id }}\n${HOME}\""},
		"delimiter":       {"c.txt", `delimiter: "|", id: key`, "key|text\n007|1.10\nno|\"é, {{ id }}\n${HOME}\""},
		"spaces":          {"c.csv", "", "id, text\n007, 1.10\nno, \"é, {{ id }}\n${HOME}\""},
		"array in .jsonl": {"c.jsonl", "", `[{"id": "007", "text": 1.10}, {"id": "no", "text": "é, {{ id }}\n${HOME}"}]`},
		"TSV":             {"c.tsv", "", "id\ttext\n007\t1.10\nno\t\"é, {{ id }}\n${HOME}\"\n"},
		"blank cells":     {"c.csv", "", ",,\n ID , Text ,\n007,1.10,\n,,\n\nno,\"é, {{ id }}\n${HOME}\",\n"},
		"JSON":            {"c.json", "", `[{"id": "007", "text": 1.10}, {"id": "no", "text": "\u00e9, {{ id }}\n${HOME}"},]`},
		"JSON Lines":      {"c.jsonl", "", `{"id": "007", "text": 1.10}` + "\r\n\n" + `{"id": "no", "text": "é, {{ id }}\n${HOME}"}`},
		"YAML, untyped":   {"c.yaml", "", "- {id: 007, text: 1.10}\n- id: no\n  text: |-\n    é, {{ id }}\n    ${HOME}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			jobFile := `jobs: [{id: job, provider: echo, prompt: "{{ text }}", cases: {file: ` + c.file + `, ` + c.more + `}}]`
			if diff := cmp.Diff(want, trials(t, jobFile, map[string]string{c.file: c.content})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestCasesWithoutAnIDAreKnownByTheirValues(t *testing.T) {
	const jobFile = `jobs: [{id: job, provider: echo, prompt: "{{ a }}", cases: c.csv}]`
	first := trials(t, jobFile, map[string]string{"c.csv": "a,b\n1,2\n12,\n1,2\n"})
	moved := trials(t, jobFile, map[string]string{"c.csv": "b,a\n,12\n2,1\n"})
	if first[0] != moved[1] || first[1] != moved[0] || first[0][0] == first[1][0] {
		t.Errorf("ids follow the order: %q, %q", first, moved)
	}
	if digest := first[0][0][len("job/"):][:16]; first[2][0] != "job/"+digest+"-2/echo/1" {
		t.Errorf("the second of two equal rows is %s", first[2][0])
	}
}

func TestTemplates(t *testing.T) {
	got := trials(t, `
jobs:
  - id: job
    provider: echo
    vars: {Issue Title: a, my-col: 2024-01-02, a.b: dotted, user: {tags: [x, "<y>"], big: 12345678901234567890}, "*": star}
    prompt: '{{Issue Title}} {{ my-col }} {{ a.b }} {{ user }} {{ user.tags.1 }} {{ * }} {{ "{{" }} x }} {"k":{"v":{{ user.big }}}}'
`, map[string]string{})
	const want = `a 2024-01-02 dotted {"tags":["x","<y>"],"big":12345678901234567890} <y> star {{ x }} {"k":{"v":12345678901234567890}}`
	if got[0][1] != want {
		t.Errorf("got  %s\nwant %s", got[0][1], want)
	}
}

func TestTrialsAreOrderedByJobCaseProviderRepeat(t *testing.T) {
	var ids []string
	for _, trial := range trials(t, `
providers: {twice: {use: echo, repeat: 2}}
defaults: {prompt: x}
jobs:
  - {id: a, provider: [twice, echo], cases: [{id: x/y}, {id: x%2Fy}]}
  - {id: b, provider: echo}
`, map[string]string{}) {
		ids = append(ids, trial[0])
	}
	want := []string{
		"a/x%2Fy/twice/1", "a/x%2Fy/twice/2", "a/x%2Fy/echo/1",
		"a/x%252Fy/twice/1", "a/x%252Fy/twice/2", "a/x%252Fy/echo/1", "b/default/echo/1",
	}
	if diff := cmp.Diff(want, ids); diff != "" {
		t.Error(diff)
	}
}

func TestTheManualNamesEverySettingAndOption(t *testing.T) {
	manual := func(page string) string {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	for _, setting := range suite.Settings() {
		if !strings.Contains(manual("job-files.md"), "`"+setting.Key+"`") {
			t.Errorf("setting %s is missing", setting.Key)
		}
	}
	for _, provider := range builtin.Providers() {
		if options := provider.Capabilities().Options; options != nil {
			for field := range reflect.TypeOf(options).Fields() {
				if name := field.Tag.Get("option"); !strings.Contains(manual("providers.md"), "`"+name+"`") {
					t.Errorf("option %s is missing", name)
				}
			}
		}
	}
}
