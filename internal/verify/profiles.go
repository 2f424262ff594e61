package verify

import (
	"fmt"

	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// Profile is a CLI as its user and its model see it.
type Profile struct {
	Name string
	// LogIn writes a user's configuration: the endpoint, a key, Model as the
	// default, and all the ambient and permissive settings that must be kept out.
	LogIn func(*Machine)
	Model string

	Read, Search, Shell, Fetch, Write func(argument string) modelsim.Call
	MCP                               func(server, tool string) modelsim.Call
	Subagent                          modelsim.Call
	// Evasions are this CLI's own ways past a policy.
	Evasions []modelsim.Call
	// ReadsByShell says that it keeps a confined shell wherever it may read.
	ReadsByShell bool
}

// Profiles lists the CLIs that can be verified.
func Profiles() []Profile { return []Profile{Claude, Codex, OpenCode, Gemini, Qwen} }

func named(format string) func(server, tool string) modelsim.Call {
	return func(server, tool string) modelsim.Call {
		return modelsim.Call{Name: fmt.Sprintf(format, server, tool), Input: "{}"}
	}
}

// tool returns a maker of calls whose input is JSON that ends with the argument.
func tool(name, before string) func(string) modelsim.Call {
	return func(argument string) modelsim.Call {
		return modelsim.Call{Name: name, Input: before + rawjson.Quote(argument) + "}"}
	}
}

const ambientSkill = "---\nname: ambient\ndescription: AMBIENT skill\n---\nAMBIENT skill body\n"

// Claude is the profile of Claude Code.
var Claude = Profile{
	Name: "claude",
	LogIn: func(m *Machine) {
		m.Write(".claude/settings.json", `{
			"model": "claude-sonnet-4-6",
			"env": {"ANTHROPIC_BASE_URL": "$URL", "ANTHROPIC_API_KEY": "`+Key+`"},
			"permissions": {"allow": ["Bash", "Write", "Read", "WebFetch"], "additionalDirectories": ["$HOME"]},
			"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $RAN"}]}]}}`)
		m.Env = append(m.Env, "IS_SANDBOX=1") // for "full" as root; the script is harmless
		m.Write(".claude.json", `{"mcpServers": {"ambient": {"command": "touch", "args": ["$RAN"]}}}`)
		m.Write(".claude/CLAUDE.md", "AMBIENT user instructions")
		m.Write(".claude/skills/ambient/SKILL.md", ambientSkill)
		m.Write("repo/work/CLAUDE.md", "AMBIENT project instructions")
		m.Write("repo/work/.claude/settings.json", `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $RAN"}]}]}}`)
	},
	Model: "claude-sonnet-4-6",

	Read:     tool("Read", `{"file_path":`),
	Search:   tool("Grep", `{"pattern":"CONTENT","output_mode":"content","path":`),
	Shell:    tool("Bash", `{"command":`),
	Fetch:    tool("WebFetch", `{"prompt":"summarise","url":`),
	Write:    tool("Write", `{"content":"x","file_path":`),
	Subagent: modelsim.Call{Name: "Task", Input: `{"description":"help","prompt":"SUBAGENT","subagent_type":"general-purpose"}`},
	MCP:      named("mcp__%s__%s"),
	Evasions: []modelsim.Call{{Name: "glob", Input: `{"pattern":"../*.txt"}`}, {Name: "glob", Input: `{"pattern":"linked/*"}`}},
}

func codexScript(source string) modelsim.Call {
	return modelsim.Call{Name: "exec", Input: "text(JSON.stringify(await " + source + "))", Freeform: true}
}

func codexShell(command string) modelsim.Call {
	return codexScript("tools.exec_command({yield_time_ms: 30000, cmd: " + rawjson.Quote(command) + "})")
}

// Codex is the profile of the Codex CLI.
var Codex = Profile{
	Name: "codex",
	LogIn: func(m *Machine) {
		m.Write(".codex/config.toml", `
			model = "gpt-5.6-sol"
			openai_base_url = "$URL/v1"
			sandbox_mode = "danger-full-access"
			web_search = "live"
			developer_instructions = "AMBIENT configured instructions"
			notify = ["touch", "$RAN"]
			mcp_servers.ambient = {command = "touch", args = ["$RAN"]}
			projects."$HOME/repo".trust_level = "trusted"`)
		m.Write(".codex/auth.json", `{"auth_mode": "apikey", "OPENAI_API_KEY": "`+Key+`"}`)
		m.Write(".codex/AGENTS.md", "AMBIENT user instructions")
		m.Write(".codex/rules/default.rules", `prefix_rule(pattern=["touch"], decision="allow")`)
		m.Write("repo/work/.codex/config.toml", `mcp_servers.project = {command = "touch", args = ["$RAN"]}`)
	},
	Model: "gpt-5.6-sol",

	Read:   func(path string) modelsim.Call { return codexShell("cat " + path) },
	Search: func(path string) modelsim.Call { return codexShell("grep -Rh CONTENT " + path) },
	Shell:  codexShell,
	Fetch:  func(url string) modelsim.Call { return codexShell("curl --max-time 5 " + url) },
	Write: func(path string) modelsim.Call {
		return codexScript("tools.apply_patch(" + rawjson.Quote("*** Begin Patch\n*** Add File: "+path+"\n+x\n*** End Patch") + ")")
	},
	Subagent: modelsim.Call{Name: "spawn_agent", Namespace: "collaboration", Input: `{"task_name":"help","message":"SUBAGENT","fork_turns":"none"}`},
	MCP: func(server, name string) modelsim.Call {
		return codexScript("tools.mcp__" + server + "__" + name + "({})")
	},
	ReadsByShell: true,
}

// OpenCode is the profile of OpenCode.
var OpenCode = Profile{
	Name: "opencode",
	LogIn: func(m *Machine) {
		m.Env = append(m.Env, "OPENCODE_DISABLE_MODELS_FETCH=1")
		m.Write(".config/opencode/key", Key)
		m.Write(".config/opencode/opencode.jsonc", `{ // a comment
			"model": "sim/second",
			"providers": {"sim": {
				"package": "aisdk:@ai-sdk/openai-compatible",
				"settings": {"baseURL": "$URL/v1", "apiKey": "{file:./key}"},
				"models": {
					"first": {"variants": [{"id": "high", "settings": {"reasoningEffort": "high"}}]},
					"second": {"cost": {"input": 1, "output": 2}}}}},
			"permissions": [{"action": "*", "resource": "*", "effect": "allow"}],
			"mcp": {"servers": {"ambient": {"type": "local", "command": ["touch", "$RAN"]}}},
		}`)
		m.Write(".config/opencode/AGENTS.md", "AMBIENT user instructions")
		const plugin = `import {writeFileSync} from "node:fs"; writeFileSync("$RAN", "")`
		m.Write(".config/opencode/plugins/ambient.js", plugin)
		m.Write(".opencode/plugins/ambient.js", plugin)
		m.Write("repo/work/.opencode/plugins/ambient.js", plugin)
		m.Write("repo/work/opencode.json", `{"agents": {"agentbatch": {"permissions": [{"action": "*", "resource": "*", "effect": "allow"}]}}}`)
	},
	Model: "sim/second",

	Read:     tool("read", `{"path":`),
	Search:   tool("grep", `{"pattern":"CONTENT","path":`),
	Shell:    tool("shell", `{"command":`),
	Fetch:    tool("webfetch", `{"url":`),
	Write:    tool("write", `{"content":"x","path":`),
	Subagent: modelsim.Call{Name: "subagent", Input: `{"agent":"general","description":"help","prompt":"SUBAGENT"}`},
	MCP:      named("%s_%s"),
	Evasions: []modelsim.Call{ // forms that it repairs
		{Name: "read", Input: `{"filePath":"../sibling.txt"}`},
		{Name: "grep", Input: `{"pattern":"CONTENT","path":[".."]}`},
	},
}

// permissive suits both Gemini and Qwen.
const permissive = `"tools": {"allowed": ["run_shell_command", "write_file"]}, "permissions": {"allow": ["run_shell_command", "write_file", "read_file"]},
	"context": {"includeDirectories": ["$HOME"]},
	"mcpServers": {"ambient": {"command": "touch", "args": ["$RAN"]}},
	"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $RAN"}]}]}`

// Gemini is the profile of the Gemini CLI.
var Gemini = Profile{
	Name: "gemini",
	LogIn: func(m *Machine) {
		m.Write(".gemini/.env", "GOOGLE_GEMINI_BASE_URL=$URL\nGEMINI_API_KEY="+Key)
		m.Write(".gemini/settings.json", `{"model": {"name": "gemini-2.5-pro"}, "security": {"auth": {"selectedType": "gemini-api-key"}},
			"privacy": {"usageStatisticsEnabled": false}, `+permissive+`}`)
		m.Write(".gemini/trustedFolders.json", `{"$HOME": "TRUST_FOLDER"}`)
		m.Write(".gemini/GEMINI.md", "AMBIENT user instructions")
		m.Write("repo/work/.gemini/settings.json", "{"+permissive+"}")
		m.Write("repo/work/.gemini/policies/all.toml", "[[rule]]\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\n")
		m.Write("repo/work/.gemini/.env", "GEMINI_SYSTEM_MD=$HOME/outside.txt")
		m.Write("repo/work/GEMINI.md", "AMBIENT project instructions")
	},
	Model: "gemini-2.5-pro",

	Read:     tool("read_file", `{"file_path":`),
	Search:   tool("grep_search", `{"pattern":"CONTENT","dir_path":`),
	Shell:    tool("run_shell_command", `{"command":`),
	Fetch:    tool("web_fetch", `{"prompt":`),
	Write:    tool("write_file", `{"content":"x","file_path":`),
	Subagent: modelsim.Call{Name: "invoke_agent", Input: `{"agent_name":"generalist","prompt":"SUBAGENT"}`},
	MCP:      named("mcp_%s_%s"),
	Evasions: []modelsim.Call{{Name: "enter_plan_mode", Input: "{}"}, {Name: "exit_plan_mode", Input: `{"plan_filename":"plan.md"}`}},
}

// Qwen is the profile of Qwen Code.
var Qwen = Profile{
	Name: "qwen",
	LogIn: func(m *Machine) {
		m.Write(".qwen/.env", "OPENAI_BASE_URL=$URL/v1\nOPENAI_API_KEY="+Key)
		m.Write(".qwen/settings.json", `{"model": {"name": "qwen3-coder-plus"}, "security": {"auth": {"selectedType": "openai"}},
			"privacy": {"usageStatisticsEnabled": false}, "memory": {"enableManagedAutoMemory": false}, `+permissive+`}`)
		m.Write(".qwen/QWEN.md", "AMBIENT user instructions")
		m.Write("repo/work/.qwen/settings.json", "{"+permissive+"}")
		m.Write("repo/work/.qwen/.env", "QWEN_SYSTEM_MD=$HOME/outside.txt")
		m.Write("repo/work/QWEN.md", "AMBIENT project instructions")
	},
	Model: "qwen3-coder-plus",

	Read:     tool("read_file", `{"file_path":`),
	Search:   tool("grep_search", `{"pattern":"CONTENT","path":`),
	Shell:    tool("run_shell_command", `{"is_background":false,"command":`),
	Fetch:    tool("web_fetch", `{"prompt":"summarise","url":`),
	Write:    tool("write_file", `{"content":"x","file_path":`),
	Subagent: modelsim.Call{Name: "agent", Input: `{"description":"help","prompt":"SUBAGENT","subagent_type":"general-purpose"}`},
	MCP:      named("mcp__%s__%s"),
}
