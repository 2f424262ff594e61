package contract

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// fakeAgent acts as the source of link-assistant's agent CLI says that it does, with a shell as its only tool.
func fakeAgent(args []string) int {
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	for _, name := range []string{"compact-json", "no-summarize-session", "no-always-accept-stdin", "no-fork", "version", "help"} {
		flags.Bool(name, false, "")
	}
	for _, name := range []string{"model", "resume", "disable-tools", "permission-mode", "input-format", "retry-timeout", "append-system-message-file", "system-message-file"} {
		flags.String(name, "", "")
	}
	get := func(name string) string { return flags.Lookup(name).Value.String() }
	if flags.Parse(args) != nil || get("compact-json") != "true" {
		fmt.Println("0.26.0 (fake)\nOptions: --compact-json --disable-tools")
		return 0 // even for a complaint
	}
	if err := fakeAgentTurn(get); err != nil {
		fmt.Fprintf(os.Stderr, `{"type":"error","message":%q}`+"\n", err)
		return 1
	}
	return 0
}

func fakeAgentTurn(flag func(string) string) error {
	const session = "ses_fake"
	if id := flag("resume"); id != "" && (id != session || flag("no-fork") != "true") {
		return errors.New("Session not found: " + id)
	}
	say := func(kind, rest string) { fmt.Printf(`{"type":%q,"sessionID":%q,%s}`+"\n", kind, session, rest) }
	config, _ := os.ReadFile(os.Getenv("LINK_ASSISTANT_AGENT_CONFIG"))
	system, _ := os.ReadFile(flag("append-system-message-file") + flag("system-message-file"))
	input := bufio.NewReader(os.Stdin)
	line, _ := input.ReadString('\n')
	prompts := []gjson.Result{gjson.Get(line, "message")}

	for step := 1; ; step++ {
		say("step_start", fmt.Sprintf(`"part":{"messageID":"msg_%d"}`, step))
		answer, _, err := askModel(gjson.GetBytes(config, "provider.sim.options.baseURL").Str, path.Base(flag("model")), string(system), prompts)
		if err != nil {
			return err
		}
		const tokens = `"tokens":{"input":60,"output":15,"reasoning":5,"cache":{"read":40,"write":0}}`
		if !answer.Has("call") {
			say("text", `"part":{"text":`+answer.Get("content").Raw+`}`)
			say("step_finish", `"part":{"reason":"stop",`+tokens+`}`)
			say("session_idle", `"timestamp":0`)
			_, err = io.Copy(io.Discard, input)
			return err
		}

		arguments := answer.Get("call").Get("arguments").Str
		state := func(rest string) {
			say("tool_use", `"part":{"id":"prt_1","callID":"call_1","tool":"bash","state":{"input":`+arguments+`,`+rest+`}}`)
		}
		state(`"status":"pending"`)
		state(`"status":"running"`)
		outcome := `"status":"completed","output":"ran"`
		if slices.Contains(strings.Split(flag("disable-tools"), ","), "bash") {
			outcome = `"status":"error","error":"Model tried to call unavailable tool 'bash'."`
		} else if flag("permission-mode") == "ask" {
			say("permission_request", `"permissionID":"per_1","callID":"call_1","tool":"bash","title":"a command","metadata":`+arguments)
			if line, _ = input.ReadString('\n'); gjson.Get(line, "permissionID").Str != "per_1" || gjson.Get(line, "response").Str == "reject" {
				outcome = `"status":"error","error":"The user rejected permission to use this specific tool call."`
			}
		}
		state(outcome)
		say("step_finish", `"part":{"reason":"tool-calls",`+tokens+`}`)
		prompts = append(prompts, gjson.Parse(rawjson.Quote("RESULT "+outcome)))
	}
}
