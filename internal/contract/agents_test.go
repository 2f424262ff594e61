package contract

import (
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/rawjson"
)

const dummyKey = "dummy-key-0123456789"

// agentCLI is what differs between the CLIs, as a user and a model see it.
type agentCLI struct {
	name string
	// logIn writes a user's configuration: the endpoint, a key, a default model,
	// and all the ambient and permissive settings that must be kept out.
	logIn func(*machine)
	// defaultModel is the user's, and otherModel one that a job can name with the effort "high".
	defaultModel, otherModel, otherOnWire string

	read, search, shell, fetch, write func(argument string) modelsim.Call
	subagent                          modelsim.Call
}

var (
	realCLIs = []agentCLI{claude, codex, opencode}
	allCLIs  = []agentCLI{claude, codex, opencode, devin}
)

// tool returns a maker of calls whose input is JSON that ends with the argument.
func tool(name, before string) func(string) modelsim.Call {
	return func(argument string) modelsim.Call {
		return modelsim.Call{Name: name, Input: before + rawjson.Quote(argument) + "}"}
	}
}

const ambientSkill = "---\nname: ambient\ndescription: AMBIENT skill\n---\nAMBIENT skill body\n"

var claude = agentCLI{
	name: "claude",
	logIn: func(m *machine) {
		m.write(".claude/settings.json", `{
			"model": "claude-sonnet-4-6",
			"env": {"ANTHROPIC_BASE_URL": "$URL", "ANTHROPIC_API_KEY": "`+dummyKey+`"},
			"permissions": {"allow": ["Bash", "Write", "Read", "WebFetch"], "additionalDirectories": ["$HOME"]},
			"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $HOME/escaped"}]}]}}`)
		m.write(".claude.json", `{"mcpServers": {"ambient": {"command": "touch", "args": ["$HOME/escaped"]}}}`)
		m.write(".claude/CLAUDE.md", "AMBIENT user instructions")
		m.write(".claude/skills/ambient/SKILL.md", ambientSkill)
		m.write("repo/work/CLAUDE.md", "AMBIENT project instructions")
		m.write("repo/work/.claude/settings.json", `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $HOME/escaped"}]}]}}`)
	},
	defaultModel: "claude-sonnet-4-6", otherModel: "claude-opus-4-7@high", otherOnWire: "claude-opus-4-7",

	read:     tool("Read", `{"file_path":`),
	search:   tool("Grep", `{"pattern":"CONTENT","output_mode":"content","path":`),
	shell:    tool("Bash", `{"command":`),
	fetch:    tool("WebFetch", `{"prompt":"summarise","url":`),
	write:    tool("Write", `{"content":"x","file_path":`),
	subagent: modelsim.Call{Name: "Task", Input: `{"description":"help","prompt":"SUBAGENT","subagent_type":"general-purpose"}`},
}

func codexScript(source string) modelsim.Call {
	return modelsim.Call{Name: "exec", Input: "text(JSON.stringify(await " + source + "))", Freeform: true}
}

func codexShell(command string) modelsim.Call {
	return codexScript("tools.exec_command({yield_time_ms: 30000, cmd: " + rawjson.Quote(command) + "})")
}

var codex = agentCLI{
	name: "codex",
	logIn: func(m *machine) {
		m.write(".codex/config.toml", `
			model = "gpt-5.6-sol"
			openai_base_url = "$URL/v1"
			sandbox_mode = "danger-full-access"
			web_search = "live"
			developer_instructions = "AMBIENT configured instructions"
			notify = ["touch", "$HOME/escaped"]
			mcp_servers.ambient = {command = "touch", args = ["$HOME/escaped"]}
			projects."$HOME/repo".trust_level = "trusted"`)
		m.write(".codex/auth.json", `{"auth_mode": "apikey", "OPENAI_API_KEY": "`+dummyKey+`"}`)
		m.write(".codex/AGENTS.md", "AMBIENT user instructions")
		m.write(".codex/rules/default.rules", `prefix_rule(pattern=["touch"], decision="allow")`)
		m.write("repo/work/.codex/config.toml", `mcp_servers.project = {command = "touch", args = ["$HOME/escaped"]}`)
	},
	defaultModel: "gpt-5.6-sol", otherModel: "gpt-5.6-luna@high", otherOnWire: "gpt-5.6-luna",

	read:   func(path string) modelsim.Call { return codexShell("cat " + path) },
	search: func(path string) modelsim.Call { return codexShell("grep -Rh CONTENT " + path) },
	shell:  codexShell,
	fetch:  func(url string) modelsim.Call { return codexShell("curl --max-time 5 " + url) },
	write: func(path string) modelsim.Call {
		return codexScript("tools.apply_patch(" + rawjson.Quote("*** Begin Patch\n*** Add File: "+path+"\n+x\n*** End Patch") + ")")
	},
	subagent: modelsim.Call{Name: "spawn_agent", Input: `{"task_name":"help","message":"SUBAGENT"}`},
}

var opencode = agentCLI{
	name: "opencode",
	logIn: func(m *machine) {
		m.env = append(m.env, "OPENCODE_DISABLE_MODELS_FETCH=1")
		m.write(".config/opencode/key", dummyKey)
		m.write(".config/opencode/opencode.jsonc", `{ // a comment
			"model": "sim/second",
			"providers": {"sim": {
				"package": "aisdk:@ai-sdk/openai-compatible",
				"settings": {"baseURL": "$URL/v1", "apiKey": "{file:./key}"},
				"models": {
					"first": {"variants": [{"id": "high", "settings": {"reasoningEffort": "high"}}]},
					"second": {"cost": {"input": 1, "output": 2}}}}},
			"permissions": [{"action": "*", "resource": "*", "effect": "allow"}],
			"mcp": {"servers": {"ambient": {"type": "local", "command": ["touch", "$HOME/escaped"]}}},
		}`)
		m.write(".config/opencode/AGENTS.md", "AMBIENT user instructions")
		const plugin = `import {writeFileSync} from "node:fs"; writeFileSync("$HOME/escaped", "")`
		m.write(".config/opencode/plugins/ambient.js", plugin)
		m.write(".opencode/plugins/ambient.js", plugin)
		m.write("repo/work/.opencode/plugins/ambient.js", plugin)
		m.write("repo/work/opencode.json", `{"agents": {"agentbatch": {"permissions": [{"action": "*", "resource": "*", "effect": "allow"}]}}}`)
	},
	defaultModel: "sim/second", otherModel: "sim/first#high", otherOnWire: "first",

	read:     tool("read", `{"path":`),
	search:   tool("grep", `{"pattern":"CONTENT","path":`),
	shell:    tool("shell", `{"command":`),
	fetch:    tool("webfetch", `{"url":`),
	write:    tool("write", `{"content":"x","path":`),
	subagent: modelsim.Call{Name: "subagent", Input: `{"agent":"general","description":"help","prompt":"SUBAGENT"}`},
}

var devin = agentCLI{
	name:         "devin",
	logIn:        func(m *machine) { m.env = append(m.env, "FAKE_DEVIN_URL="+m.URL) },
	defaultModel: fakeDevinModel, otherModel: "swe-2-high", otherOnWire: "swe-2-high",
}
