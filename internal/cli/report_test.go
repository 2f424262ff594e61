package cli_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"html"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	junit "github.com/joshdk/go-junit"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	unsafe "github.com/yuin/goldmark/renderer/html"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/cli"
)

// hostile are texts that some reader would act on. Each is a case's id, a column's value and an answer.
var hostile = []string{
	`</script><img src=x onerror="document.title='run'"><!--`,
	"=HYPERLINK(\"x\")",
	"[link](http://localhost/) | **bold** `code` www.localhost.test @all",
	"\x1b]0;title\a\x1b[2J\u009b31m\u202eevil\x00",
	"]]>&amp;\nsecond line",
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func agentbatch(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := cli.Main(t.Context(), cli.Process{Args: args, Environ: []string{"PATH=/usr/bin:/bin"}, Stdout: &stdout, Stderr: &stderr}); code != wantCode {
		t.Fatalf("%q exits with %d, want %d\n%s%s", args, code, wantCode, &stdout, &stderr)
	}
	return stdout.String()
}

// runHostile runs a suite whose every answer is wrong, in a new working directory.
func runHostile(t *testing.T) (summary string) {
	t.Helper()
	t.Chdir(t.TempDir())
	var cases []map[string]string
	for _, text := range hostile {
		cases = append(cases, map[string]string{"id": text, "say": text})
	}
	text, err := json.Marshal(cases)
	must(t, err)
	must(t, os.WriteFile("cases.json", text, 0o600))
	must(t, os.WriteFile("suite.yaml", []byte(`{name: "<b>{{data}}</b>", jobs: [{id: job, provider: echo, prompt: "{{ say }}", cases: cases.json, checks: [{equals: right}]}]}`), 0o600))
	return agentbatch(t, 1, "run", "suite.yaml")
}

func TestNoOutputHoldsAControlCharacter(t *testing.T) {
	outputs := map[string]string{"run": runHostile(t), "status": agentbatch(t, 0, "status"), "status --json": agentbatch(t, 0, "status", "--json")}
	for _, format := range []string{"text", "html", "markdown", "junit", "csv", "jsonl"} {
		outputs[format] = agentbatch(t, 0, "report", "--format", format)
	}
	trial := "job/" + hostile[3]
	outputs["show"], outputs["show --json"] = agentbatch(t, 0, "show", trial), agentbatch(t, 0, "show", trial, "--json")
	for name, output := range outputs {
		if i := strings.IndexFunc(output, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }); i >= 0 {
			t.Errorf("%s holds %.20q", name, output[i:])
		}
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	runHostile(t)
	rows, err := csv.NewReader(strings.NewReader(agentbatch(t, 0, "report", "--format", "csv"))).ReadAll()
	must(t, err)
	want := []string{"answer", hostile[0], "'" + hostile[1], hostile[2], "␛]0;title␇␛[2J\ufffd31m\u202eevil␀", hostile[4]}
	var answers []string
	for _, row := range rows {
		answers = append(answers, row[2])
		if slices.ContainsFunc(row, func(cell string) bool { return strings.HasPrefix(cell, "=") }) {
			t.Errorf("a formula in %q", row)
		}
	}
	if diff := cmp.Diff(want, answers); diff != "" {
		t.Error(diff)
	}
}

func TestJUnitIsReadByAnotherParser(t *testing.T) {
	runHostile(t)
	suites, err := junit.Ingest([]byte(agentbatch(t, 0, "report", "--format", "junit")))
	must(t, err)
	if len(suites) != 1 || suites[0].Totals.Failed != len(hostile) || suites[0].Totals.Tests != len(hostile) {
		t.Fatalf("the suites are %+v", suites)
	}
	if got := suites[0].Tests[0].SystemOut; got != hostile[0] {
		t.Errorf("the first answer is %q", got)
	}
}

func TestMarkdownRendersAsText(t *testing.T) {
	runHostile(t)
	var page bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(unsafe.WithUnsafe()))
	must(t, renderer.Convert([]byte(agentbatch(t, 0, "report", "--format", "markdown")), &page))
	ours := regexp.MustCompile(`</?(?:h2|h3|p|code|ul|li|table|thead|tbody|tr|th|td)>|<strong>(?:failed|5 trials[^<]*)</strong>`)
	rest := ours.ReplaceAllString(page.String(), "")
	if strings.Contains(rest, "<") {
		t.Errorf("there is markup in:\n%s", rest)
	}
	if text := strings.ReplaceAll(html.UnescapeString(rest), "\u2060", ""); !strings.Contains(text, hostile[2]) {
		t.Errorf("an answer has changed in:\n%s", text)
	}
}

func TestJSONLinesAreTheCasesOfAnotherSuite(t *testing.T) {
	runHostile(t)
	agentbatch(t, 1, "run", "suite.yaml", "--repeat", "2", "--out", "first")
	agentbatch(t, 0, "report", "first", "-o", "answers.jsonl")
	must(t, os.WriteFile("second.yaml", []byte(`jobs: [{id: job, provider: echo, prompt: "{{ status }} {{ answer }}", cases: answers.jsonl}]`), 0o600))
	agentbatch(t, 0, "run", "second.yaml", "--out", "second")
	second, err := manifest.Read("second")
	must(t, err)
	if len(second.Results) != 2*len(hostile) {
		t.Fatalf("there are %d results", len(second.Results))
	}
	for i, result := range second.Results {
		if want := "failed " + hostile[i/2]; result.Prompt != want {
			t.Errorf("prompt %d is %q, want %q", i, result.Prompt, want)
		}
	}
}
