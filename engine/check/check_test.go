package check

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/providers"
)

func TestVerdicts(t *testing.T) {
	const answer = "So: " + `{"n": 5, "big": 9007199254740993, "s": "007", "ok": true, "none": null, "tags": ["bug", 2], "o": {"a": 1.0}}`
	const pass, fail, broken = manifest.Passed, manifest.Failed, manifest.Errored
	calls := []providers.ToolCall{
		{Tool: "mcp__kb__look_up", Status: providers.CallOK},
		{Tool: "Bash", Status: providers.CallDenied},
		{Tool: "Skill", Input: []byte(`{"skill":"skills:mine"}`), Status: providers.CallOK},
		{Tool: "exec_command", Input: []byte(`{"command":"cat /x/theirs/SKILL.md"}`), Status: providers.CallOK},
	}
	hidden := func(script string, mode os.FileMode) []Hidden {
		path := filepath.Join(t.TempDir(), "hidden.sh")
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), mode); err != nil {
			t.Fatal(err)
		}
		return []Hidden{{path, "hidden.sh"}}
	}
	for _, c := range []struct {
		Check
		text string
		want manifest.Status
	}{
		{Check{Kind: Equals, Value: "Paris"}, " Paris\n", pass},
		{Check{Kind: Equals, Value: "STRASSE", IgnoreCase: true}, "Straße", pass},
		{Check{Kind: Equals, Value: "5"}, "It is 5", fail},
		{Check{Kind: Equals, Value: `{"b":[2],"a":1}`}, `{"a": 1, "b": [2]}`, pass},
		{Check{Kind: Equals, At: ".n", Value: "5"}, answer, pass},
		{Check{Kind: Equals, At: ".n", Value: "5.0"}, answer, pass},
		{Check{Kind: Equals, At: ".big", Value: "9007199254740992"}, answer, fail},
		{Check{Kind: Equals, At: ".big", Value: "9007199254740993"}, answer, pass},
		{Check{Kind: Equals, At: ".s", Value: "7"}, answer, fail},
		{Check{Kind: Equals, At: ".ok", Value: "TRUE"}, answer, pass},
		{Check{Kind: Equals, At: ".none", Value: ""}, answer, pass},
		{Check{Kind: Equals, At: ".missing", Value: ""}, answer, fail},
		{Check{Kind: Equals, At: ".o", Value: `{"a":1}`}, answer, pass},
		{Check{Kind: Equals, At: ".missing", Value: "x", Not: true}, answer, fail},
		{Check{Kind: Equals, At: ".n", Value: "5", Not: true}, "no JSON", fail},
		{Check{Kind: Contains, At: ".tags", Value: "2"}, answer, pass},
		{Check{Kind: Contains, At: ".tags", Value: "bu"}, answer, fail},
		{Check{Kind: Contains, Value: "sorry", Not: true, IgnoreCase: true}, "Sorry.", fail},
		{Check{Kind: Matches, At: ".tags[0]", Value: "^b.g$"}, answer, pass},

		{Check{Kind: JQ, Value: ".n == ($vars.n | tonumber) and $result.duration_ms < 10"}, answer, pass},
		{Check{Kind: JQ, Value: ".tags[] == 2"}, answer, fail},
		{Check{Kind: JQ, Value: ".missing[] == 2"}, answer, fail},
		{Check{Kind: JQ, Value: ".n == 5", Not: true}, "no JSON", fail},
		{Check{Kind: JQ, Value: "length < 10"}, "no JSON", pass},
		{Check{Kind: JQ, Value: ".n + $vars.n"}, answer, broken},
		{Check{Kind: JQ, Value: "$result.cost_usd < 1"}, answer, broken},
		{Check{Kind: JQ, Value: `.s | test("(")`}, answer, broken},
		{Check{Kind: JQ, Value: ".missing < 5"}, answer, fail},
		{Check{Kind: JQ, Value: "[.tags[] | select(. > 1)] | length > 0"}, answer, fail},
		{Check{Kind: JQ, Value: ".n <= $vars.n and .n > 4.5"}, answer, pass},
		{Check{Kind: JQ, Value: `.n | test("5")`}, answer, fail},
		{Check{Kind: JQ, Value: ".tags[0] + 1 == 2"}, answer, fail},
		{Check{Kind: JQ, Value: `test("Paris")`}, "Paris [1].", pass},

		{Check{Kind: ToolUsed, Value: "look_up", Servers: []string{"kb"}}, "", pass},
		{Check{Kind: ToolUsed, Value: "up", Servers: []string{"kb"}}, "", fail},
		{Check{Kind: ToolUsed, Value: "bash"}, "", fail},
		{Check{Kind: SkillUsed, Value: "mine"}, "", pass},
		{Check{Kind: SkillUsed, Value: "theirs"}, "", pass},
		{Check{Kind: SkillUsed, Value: "other"}, "", fail},
		{Check{Kind: Changed, Value: "*.go"}, "", pass},
		{Check{Kind: Changed, Value: "src"}, "", pass},
		{Check{Kind: Changed, Value: "./*.go"}, "", fail},
		{Check{Kind: Changed, Value: "a/"}, "", pass},
		{Check{Kind: Changed, Value: "/a"}, "", fail},
		{Check{Kind: Changed, Value: "/src/a"}, "", pass},
		{Check{Kind: Changed, Value: ".env", Not: true}, "", fail},

		{Check{Kind: Run, Value: "grep -q yes"}, "yes", pass},
		{Check{Kind: Run, Value: "./not-written.sh"}, "", fail},
		{Check{Kind: Run, Argv: []string{"./not-written.sh"}}, "", fail},
		{Check{Kind: Run, Value: "not-installed", Not: true}, "", broken},
		{Check{Kind: Run, Argv: []string{"not-installed"}}, "", broken},
		{Check{Kind: Run, Value: "/no/such/grader"}, "", broken},
		{Check{Kind: Run, Value: "sh /no/such/grader.sh"}, "", broken},
		{Check{Kind: Run, Value: "sh not-written.sh"}, "", fail},
		{Check{Kind: Run, Value: "if true; then"}, "", broken},
		{Check{Kind: Run, Value: "exit 2"}, "", fail},
		{Check{Kind: Run, Value: "./hidden.sh", Copy: hidden("exit 0", 0o600)}, "", broken},
		{Check{Kind: Run, Argv: []string{"./hidden.sh"}, Copy: hidden("exit 0", 0o600)}, "", broken},
		{Check{Kind: Run, Value: "sh hidden.sh", Copy: hidden("not-installed", 0o600)}, "", broken},
		{Check{Kind: Run, Value: "./hidden.sh", Copy: hidden("./not-written.sh", 0o700)}, "", fail},
		{Check{Kind: Run, Value: "echo typo > agents.sh; sh agents.sh"}, "", fail},
		{Check{Kind: Run, Value: "kill -SEGV $$", Not: true}, "", fail},
		{Check{Kind: Run, Value: "sleep 60", Timeout: time.Millisecond * 100, Not: true}, "", fail},
	} {
		c.Timeout = cmp.Or(c.Timeout, time.Minute)
		result := &manifest.Result{Text: &c.text, Vars: []byte(`{"n":"5"}`), ToolCalls: calls, Changed: []string{"src/a/b.go"}, Unpatched: []string{".env"}}
		result.DurationMS = new(int64(3))
		if got := c.Apply(t.Context(), Subject{result, Place{Dir: t.TempDir(), Env: providers.Env{Inherited: os.Environ()}, Hidden: c.Copy}}); got.Status != c.want {
			t.Errorf("%s %s %s is %s (%s), want %s", c.Kind, c.At, cmp.Or(c.Value, fmt.Sprint(c.Argv)), got.Status, got.Message, c.want)
		}
	}
}

func TestAMisspeltFieldOfTheResultIsRefused(t *testing.T) {
	for expression, valid := range map[string]bool{"$result.usage.input < 9": true, "$result.json.x": true, "$result.cost < 1": false, "$result.usage.inptu": false} {
		if err := (Check{Kind: JQ, Value: expression}).Validate(); (err == nil) != valid {
			t.Errorf("%s: %v", expression, err)
		}
	}
}
