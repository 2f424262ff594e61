package codex

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"

	"github.com/agentbatch/agentbatch/providers"
)

// completeFromRollout adds what the event stream leaves out and the session's
// own file has: the model, and the usage of a turn that did not complete.
func completeFromRollout(result *providers.Result, home string) {
	files := os.DirFS(home)
	paths, _ := fs.Glob(files, "sessions/*/*/*/rollout-*.jsonl")
	if len(paths) == 0 {
		return
	}
	file, err := files.Open(paths[0])
	if err != nil {
		return
	}
	defer file.Close()

	var model string
	var spent *usage
	for lines := json.NewDecoder(file); ; {
		var line struct {
			Type    string `json:"type"`
			Payload struct {
				Model string `json:"model"`
				Usage *usage `json:"turn_token_usage"`
			} `json:"payload"`
		}
		if lines.Decode(&line) != nil {
			break
		}
		if line.Type == "token_usage_record" {
			model, spent = line.Payload.Model, line.Payload.Usage
		}
		if line.Type == "turn_context" && result.Text != "" {
			model = line.Payload.Model
		}
	}
	result.Model = cmp.Or(result.Model, model)
	result.Usage = cmp.Or(result.Usage, spent.normal())
}
