package contract

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/internal/cli"
	"github.com/agentbatch/agentbatch/internal/modelsim"
)

// asInTheManual is the command line, with one repeat to save time, and no objection to a wrong answer.
func asInTheManual(args []string) int {
	if args[0] == "run" {
		args = append(args, "--repeat=1")
	}
	const gateMissed = 1
	code := cli.Main(context.Background(), cli.Process{Args: args, Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	if code == gateMissed && (args[0] == "run" || args[0] == "regrade") {
		return 0
	}
	return code
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// pages returns the manual's pages, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	top, _ := filepath.Glob("../../*.md")
	docs, _ := filepath.Glob("../../docs/*.md")
	all := map[string]string{}
	for _, path := range append(top, docs...) {
		all[path] = read(t, path)
	}
	return all
}

func blocks(page, language string) (all []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		all = append(all, match[1])
	}
	return all
}

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	for path, page := range pages(t) {
		var commands []string
		for line := range strings.Lines(strings.Join(blocks(page, "sh"), "")) {
			if strings.HasPrefix(line, "agentbatch ") {
				commands = append(commands, line)
			}
		}
		if len(commands) == 0 {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			m := newMachine(t, func(r *modelsim.Request) modelsim.Reply {
				for clue, answer := range map[string]string{
					"Subject:": `{"topic":"billing","urgent":false}`, "most serious bug": `{"line":3,"problem":"It drops a page."}`, "what its name says": `{"bug":true}`,
				} {
					if r.Says(clue) {
						return modelsim.Reply{JSON: answer}
					}
				}
				return ok
			}, append(slices.Clone(allCLIs), linkAgent)...)
			must(t, os.CopyFS(m.Path("clone/examples"), os.DirFS("../../examples")))
			shell := exec.CommandContext(t.Context(), "sh", "-exc", strings.Join(commands, ""))
			shell.Dir, shell.Env = m.Path("clone"), append(slices.Clone(m.Env), "GOCACHE="+os.Getenv("GOCACHE"))
			if output, err := shell.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}

func TestTheManualsJobFilesAreValid(t *testing.T) {
	m := newMachine(t, nil)
	m.Write("issues.csv", "title,expected\nIt crashes,bug\n")
	m.Write("answer.py", "print(input())")
	m.Write("server.py", "pass")
	m.Write("label.schema.json", `{"required": ["label"]}`)
	for path, page := range pages(t) {
		for _, block := range blocks(page, "yaml") {
			if strings.HasPrefix(block, "mcp_servers:") {
				block = "defaults:\n  " + strings.ReplaceAll(block, "\n", "\n  ")
			}
			if !strings.Contains(block, "jobs:") {
				block += "\njobs: [{id: a, prompt: x, provider: " + cmp.Or(regexp.MustCompile(`\bmine\b`).FindString(block), "claude") + "}]"
			}
			m.Write("suite.yaml", block)
			_, code := m.agentbatch(nil, "validate", m.Path("suite.yaml"))
			equal(m, fmt.Sprint("the exit code for ", path, "\n", block), code, 0)
		}
	}
}

func TestTheManualsGoIsFromExamplesThatRun(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := squeeze(read(t, "../../engine/example_test.go") + read(t, "../../providers/builtin/example_test.go"))
	for path, page := range pages(t) {
		for _, block := range blocks(page, "go") {
			if !strings.Contains(examples, squeeze(block)) {
				t.Errorf("%s has code that no example has:\n%s", path, block)
			}
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	anchors := func(page string) (all []string) {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
			all = append(all, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
		}
		return all
	}
	for path, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^:#)]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(page, -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path)))
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(read(t, target)), link[2]) {
				t.Errorf("%s: %s leads nowhere", path, link[0])
			}
		}
	}
}
