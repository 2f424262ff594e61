package driver

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/agentbatch/agentbatch/providers"
)

// This file serves Gemini CLI and its fork Qwen Code, which read text in the same ways.

// EscapeWarning goes into the result when a CLI forces a change to the text.
const EscapeWarning = `so that the CLI would not expand them, "\" was put before an @, or a space before a leading /`

var (
	// mention matches an @ that is not escaped, with the word after it.
	mention     = regexp.MustCompile(`\\@|@(?:"[^"\n]*"|(?:\\.|[^\s@,;!?()\[\]{}])*)`)
	placeholder = regexp.MustCompile(`\$\{(?:AvailableTools|SubAgents|AgentSkills|\w+_ToolName)\}`)
	// importMention matches an @ that takes in a file, in a file of instructions.
	importMention = regexp.MustCompile(`(^|\s)@([./A-Za-z])`)
)

// Defuse keeps a CLI from running a leading /command, and from expanding each @word for which expands is true.
func Defuse(prompt string, expands func(word string) bool) (defused, warning string) {
	defused = mention.ReplaceAllStringFunc(prompt, func(match string) string {
		if match[0] == '@' && expands(match[1:]) {
			return `\` + strings.ReplaceAll(match, "@", `\@`)[1:]
		}
		return match
	})
	if strings.HasPrefix(defused, "/") {
		defused = " " + defused
	}
	if defused != prompt {
		warning = EscapeWarning
	}
	return defused, warning
}

// PlanSystemPrompt writes the system prompt to contextFile in home, or to a file that variable names if it replaces the CLI's own.
func PlanSystemPrompt(plan *providers.Plan, request providers.Request, home, contextFile, variable string) {
	switch plan.Command.Env = plan.Command.Env.Without(variable); {
	case request.SystemPrompt == "":
	case request.ReplaceSystemPrompt:
		plan.Setenv(variable, plan.Write(request.Scratch, "system-prompt.md", request.SystemPrompt))
		if placeholder.MatchString(request.SystemPrompt) {
			plan.Warnings = append(plan.Warnings, "the CLI may fill in "+placeholder.FindString(request.SystemPrompt)+" in the system prompt")
		}
	default:
		text := importMention.ReplaceAllString(request.SystemPrompt, `$1\@$2`)
		if plan.Write(home, contextFile, text); text != request.SystemPrompt {
			plan.Warnings = append(plan.Warnings, EscapeWarning)
		}
	}
}

// WithDotEnv adds the variables of the user's .env files that match, where nothing else has set them.
func WithDotEnv(env providers.Env, carried *regexp.Regexp, paths ...string) providers.Env {
	for _, path := range paths {
		variables, _ := godotenv.Read(path) // the CLIs pass over a file that they cannot read, too
		for name, value := range variables {
			if _, set := env.Lookup(name); !set && carried.MatchString(name) && !slices.Contains(env.Unset, name) {
				env.Inherited = append(slices.Clip(env.Inherited), name+"="+value)
			}
		}
	}
	return env
}

var assignedName = regexp.MustCompile(`(?m)(?:^|[\r\x{2028}\x{2029}\x{feff}])[\s\p{Z}]*(?:export[\s\p{Z}]+)?([\w.-]+)[\s\p{Z}]*[=:]`)

// ShadowDotEnv sets each variable of the project's .env files to nothing, since the CLI takes from them those that are
// not set. One could send the user's key to another endpoint.
func ShadowDotEnv(plan *providers.Plan, paths ...string) {
	for _, path := range Upward(plan.Command.Dir, paths...) {
		content, _ := os.ReadFile(path)
		for _, match := range assignedName.FindAllSubmatch(content, -1) {
			if _, set := plan.Command.Env.Lookup(string(match[1])); !set {
				plan.Setenv(string(match[1]), "")
			}
		}
	}
}
