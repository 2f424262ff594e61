package contract

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

const fakeDevinModel = "swe-2-flash-medium"

// fakeDevin acts as Devin's documentation and public reports say it does. It
// gets its answer from modelsim, so that one script serves every CLI.
func fakeDevin(args []string) int {
	flags := flag.NewFlagSet("devin", flag.ContinueOnError)
	var (
		version    = flags.Bool("version", false, "")
		help       = flags.Bool("help", false, "")
		printMode  = flags.Bool("p", false, "")
		promptFile = flags.String("prompt-file", "", "")
		trust      = flags.String("respect-workspace-trust", "true", "")
		mode       = flags.String("permission-mode", "", "")
		export     = flags.String("export", "", "")
		model      = flags.String("model", fakeDevinModel, "")
		session    = flags.String("resume", "", "")
		process    = flags.String("process-model", "daemon", "")
	)
	var err error
	switch {
	case slices.Equal(args, []string{"auth", "status"}):
		fmt.Println("Logged in as a fake.")
	case flags.Parse(args) != nil || flags.NArg() > 0:
		return 2
	case *version:
		fmt.Println("devin 3000.14.30821 (fake)")
	case *help:
		fmt.Println("Usage: devin [OPTIONS]\n      --process-model <MODEL>")
	case *trust != "false":
		err = errors.New("Refusing to run in an untrusted workspace")
	case !*printMode || *mode == "" || *process != "in-process":
		err = errors.New("the fake needs -p, a permission mode and no daemon")
	default:
		err = fakeDevinTurn(*promptFile, *model, *export, *session)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		return 1
	}
	return 0
}

// fakeDevinTurn keeps a session as the steps of its export, in the home directory.
func fakeDevinTurn(promptFile, model, export, session string) error {
	prompt, err := os.ReadFile(promptFile)
	if err != nil {
		return err
	}
	earlier, err := os.ReadFile(filepath.Join(os.Getenv("HOME"), session+".devin"))
	if session != "" && err != nil {
		return errors.New("Session not found")
	}
	messages := append(slices.Collect(gjson.GetBytes(earlier, `#(source=="user")#.message`).Values()), gjson.Parse(rawjson.Quote(string(prompt))))
	answer, usage, err := askModel(os.Getenv("FAKE_DEVIN_URL")+"/v1", model, "", messages)
	if err != nil {
		return err
	}

	const narration = `Let me think: {"draft": true}`
	fmt.Printf("\x1b[2m%s\x1b[0m\n%s\n", narration, answer.Get("content").Str)
	metrics := fmt.Sprintf(`{"prompt_tokens": %s, "completion_tokens": %s, "cached_tokens": %s}`,
		usage.Get("prompt_tokens").Raw, usage.Get("completion_tokens").Raw, usage.Get("prompt_tokens_details.cached_tokens").Raw)
	steps := rawjson.Array(append(slices.Collect(rawjson.Items(gjson.ParseBytes(earlier))),
		`{"source": "user", "message": `+rawjson.Quote(string(prompt))+`}`,
		`{"source": "agent", "message": `+rawjson.Quote(narration)+`}`,
		`{"source": "agent", "message": `+answer.Get("content").Raw+`, "metrics": `+metrics+`}`)...)
	return errors.Join(
		os.WriteFile(filepath.Join(os.Getenv("HOME"), "brave-otter.devin"), []byte(steps), 0o600),
		os.WriteFile(export, fmt.Appendf(nil, `{"schema_version": "ATIF-v1.7", "session_id": "brave-otter",
			"agent": {"name": "devin", "model_name": %q}, "steps": %s}`, model, steps), 0o600))
}

// askModel returns the content and the first tool call of the model's reply.
func askModel(base, model, system string, prompts []gjson.Result) (answer rawjson.Object, usage gjson.Result, err error) {
	messages := []string{`{"role":"system","content":` + rawjson.Quote(system) + `}`}
	for _, prompt := range prompts {
		messages = append(messages, `{"role":"user","content":`+prompt.Raw+`}`)
	}
	request := `{"stream":true,"model":` + rawjson.Quote(model) + `,"messages":` + rawjson.Array(messages...) + `}`
	response, err := http.Post(base+"/chat/completions", "application/json", strings.NewReader(request)) //nolint:noctx // ended by a signal
	if err != nil {
		return nil, usage, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		words := map[int]string{http.StatusUnauthorized: "Login canceled", http.StatusNotFound: "Unknown model"}
		return nil, usage, errors.New(cmp.Or(words[response.StatusCode], gjson.GetBytes(body, "error.message").Str))
	}

	var content strings.Builder
	for line := range bytes.Lines(body) {
		chunk := gjson.ParseBytes(bytes.TrimPrefix(line, []byte("data: ")))
		content.WriteString(chunk.Get("choices.0.delta.content").Str)
		if call := chunk.Get("choices.0.delta.tool_calls.0.function"); call.Exists() {
			answer.Set("call", call.Raw)
		}
		if chunk.Get("usage").Exists() {
			usage = chunk.Get("usage")
		}
	}
	answer.Set("content", rawjson.Quote(content.String()))
	return answer, usage, nil
}
