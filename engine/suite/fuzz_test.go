package suite_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// survives loads files, and renders some trials. It may find faults, but each must name its file.
func survives(t *testing.T, files map[string]string) *suite.Suite {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, err := suite.Load(filepath.Join(dir, "suite.yaml"), suite.Options{Providers: builtin.Providers()})
	if faults, _ := errors.AsType[suite.Faults](err); err != nil {
		if len(faults) == 0 || slices.ContainsFunc(faults, func(f suite.Fault) bool { return f.File == "" || f.Message == "" }) {
			t.Fatalf("a fault has no place or no cause: %v", err)
		}
		return nil
	}
	for ordinal := range min(s.Len(), 20) {
		if trial := s.Trial(ordinal); !json.Valid(trial.Vars) {
			t.Fatalf("the variables are not JSON: %s", trial.Vars)
		}
	}
	return s
}

func FuzzJobFile(f *testing.F) {
	examples, _ := filepath.Glob("../../examples/jobs/*.yaml")
	for _, path := range examples {
		content, _ := os.ReadFile(path)
		f.Add(string(content))
	}
	f.Add(`{budget: {usd: 1}, x-a: &a {prompt: x}, providers: {claude: {rate: 3/m, aliases: {a: b}, price: {a: {input: 1, output: 1}}}},
		jobs: [{<<: *a, id: a, provider: "claude:a", mcp_servers: {k: {command: [x]}}, options: {claude: {max_turns: 1}}, followups: [y]}]}`)
	f.Fuzz(func(t *testing.T, jobFile string) {
		if strings.Contains(jobFile, "/dev") || strings.Contains(jobFile, "/proc") {
			t.Skip("it may name a file that never ends")
		}
		survives(t, map[string]string{"suite.yaml": jobFile})
	})
}

func FuzzCases(f *testing.F) {
	f.Add("id;a\r\n1;\"x\ny\"\r\n", uint8(0))
	f.Add(`{"a": 1.10}`+"\n"+`[{"a": "\ud800"}]`, uint8(1))
	f.Add("- {a: no}\n- &b {a: [1]}\n- *b", uint8(2))
	f.Fuzz(func(t *testing.T, content string, format uint8) {
		name := []string{"c.csv", "c.jsonl", "c.yaml"}[format%3]
		survives(t, map[string]string{"suite.yaml": `jobs: [{id: job, provider: echo, prompt: "x{{ a }}", cases: ` + name + "}]", name: content})
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add(`{{ a }} {{ "{{" }} {{ b.0 }} }} {`)
	f.Fuzz(func(t *testing.T, text string) {
		s := survives(t, map[string]string{"suite.yaml": "jobs: [{id: job, provider: echo, prompt_file: p, vars: {a: x, b: [1]}}]", "p": text})
		if plain := !strings.Contains(text, "{{") && !strings.ContainsAny(text, "\r\uFEFF") && utf8.ValidString(text); plain && s != nil && s.Trial(0).Request.Prompt != text {
			t.Errorf("%q became %q", text, s.Trial(0).Request.Prompt)
		}
	})
}

func TestAnyCellReachesThePromptAsTypedHoweverItIsSaved(t *testing.T) {
	pieces := []string{"007", "1.10", "no", "{{ a }}", "${HOME}", "$(id)", "../x", `"`, ",", ";", "\t", "\n", " ", "é", "😀", "#", `\`, strings.Repeat("x", 1<<20)}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		rows := [][]string{{"id", []string{"a", " A ", "A"}[random.IntN(3)]}}
		for i := range 1 + random.IntN(4) {
			cell := "<"
			for range random.IntN(4) {
				cell += pieces[random.IntN(len(pieces)-min(int(seed%20), 1))]
			}
			rows = append(rows, []string{strconv.Itoa(i), cell})
		}
		var saved bytes.Buffer
		charset := []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)}[random.IntN(3)]
		table := csv.NewWriter(charset.NewEncoder().Writer(&saved))
		table.Comma, table.UseCRLF = []rune(",;\t")[random.IntN(3)], random.IntN(2) == 0
		if err := table.WriteAll(slices.Insert(slices.Clone(rows), 1+random.IntN(len(rows)), []string{"", ""})); err != nil {
			t.Fatal(err)
		}
		got := trials(t, `jobs: [{id: job, provider: echo, prompt: "{{ a }}", cases: c.csv}]`, map[string]string{"c.csv": saved.String()})
		for i, row := range rows[1:] {
			if len(got) != len(rows)-1 || got[i][1] != row[1] {
				t.Fatalf("seed %d: got %.200q, want %.200q", seed, got, rows)
			}
		}
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for want, jobFile := range map[string]string{
		"aliases expand past the limit":   bomb,
		"nested deeper than the limit":    "x-a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300),
		"the limit is 10000000":           "jobs: [{id: a, provider: echo, prompt: x, repeat: 2000000000}]",
		"larger than the limit of 64 MiB": "jobs: [{id: a, provider: echo, prompt_file: huge.csv}]",
		"larger than the limit of 1024":   "jobs: [{id: a, provider: echo, prompt: x, cases: huge.csv}]",
	} {
		dir := t.TempDir()
		path, huge := filepath.Join(dir, "suite.yaml"), filepath.Join(dir, "huge.csv")
		if err := errors.Join(os.WriteFile(path, []byte(jobFile), 0o600), os.WriteFile(huge, nil, 0o600), os.Truncate(huge, 2<<30)); err != nil {
			t.Fatal(err)
		}
		if _, err := suite.Load(path, suite.Options{Providers: builtin.Providers()}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
