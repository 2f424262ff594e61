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
		process    = flags.String("process-model", "daemon", "")
	)
	var err error
	switch {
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
		err = fakeDevinTurn(*promptFile, *model, *export)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		return 1
	}
	return 0
}

func fakeDevinTurn(promptFile, model, export string) error {
	prompt, err := os.ReadFile(promptFile)
	if err != nil {
		return err
	}
	request := `{"model":` + rawjson.Quote(model) + `,"messages":[{"role":"user","content":` + rawjson.Quote(string(prompt)) + `}]}`
	response, err := http.Post(os.Getenv("FAKE_DEVIN_URL")+"/v1/chat/completions", "application/json", strings.NewReader(request)) //nolint:noctx // ended by a signal
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		words := map[int]string{http.StatusUnauthorized: "Login canceled", http.StatusNotFound: "Unknown model"}
		return errors.New(cmp.Or(words[response.StatusCode], gjson.GetBytes(body, "error.message").Str))
	}

	var answer strings.Builder
	var usage gjson.Result
	for line := range bytes.Lines(body) {
		chunk := gjson.ParseBytes(bytes.TrimPrefix(line, []byte("data: ")))
		answer.WriteString(chunk.Get("choices.0.delta.content").Str)
		if chunk.Get("usage").Exists() {
			usage = chunk.Get("usage")
		}
	}
	const narration = `Let me think: {"draft": true}`
	fmt.Printf("\x1b[2m%s\x1b[0m\n%s\n", narration, answer.String())
	return os.WriteFile(export, fmt.Appendf(nil, `{"schema_version": "ATIF-v1.7", "session_id": "brave-otter",
		"agent": {"name": "devin", "model_name": %q},
		"steps": [{"source": "user", "message": %s}, {"source": "agent", "message": %q}, {"source": "agent", "message": %s}],
		"final_metrics": {"total_prompt_tokens": %s, "total_completion_tokens": %s, "total_cached_tokens": %s}}`,
		model, rawjson.Quote(string(prompt)), narration, rawjson.Quote(answer.String()),
		usage.Get("prompt_tokens").Raw, usage.Get("completion_tokens").Raw, usage.Get("prompt_tokens_details.cached_tokens").Raw), 0o600)
}
