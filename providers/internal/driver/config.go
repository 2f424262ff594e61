package driver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/tidwall/pretty"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// ReadIfPresent reads a CLI's file, and returns nil if there is none.
func ReadIfPresent(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return bytes.TrimPrefix(content, []byte("\uFEFF")), err
}

// ReadJSONConfig reads a CLI's configuration, which may be absent or hold comments.
func ReadJSONConfig(path string) (rawjson.Object, error) {
	content, err := ReadIfPresent(path)
	if err != nil {
		return nil, err
	}
	return ParseJSONConfig(path, content)
}

// ParseJSONConfig is [ReadJSONConfig] for text that is at hand.
func ParseJSONConfig(name string, content []byte) (rawjson.Object, error) {
	if content = bytes.TrimSpace(pretty.Spec(content)); len(content) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(content, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rawjson.ParseObject(string(content)), nil
}

var credentialField = regexp.MustCompile(`"\w*(?i:token|api_?key)"\s*:\s*"([^"]+)"`)

// SecretsIn returns the keys and tokens in a CLI's saved login, which an agent with a shell could print.
func SecretsIn(path string) (secrets []string) {
	content, _ := os.ReadFile(path)
	for _, match := range credentialField.FindAllSubmatch(content, -1) {
		secrets = append(secrets, string(match[1]))
	}
	return secrets
}
