package opencode

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

var (
	// carriedKeys say where the models are. "provider" and the two lists are version 1's, and still read.
	carriedKeys   = []string{"providers", "provider", "enabled_providers", "disabled_providers", "enterprise"}
	fileReference = regexp.MustCompile(`\{file:([^}]+)\}`)
	envReference  = regexp.MustCompile(`^\{env:([^}]+)\}$`)
)

// userConfig is what carries over from the user's configuration: endpoints and
// the default model. Logins are in OpenCode's database, which stays in use.
type userConfig struct {
	dir     string
	carried rawjson.Object
	model   string
}

func readUserConfig(env providers.Env) (userConfig, error) {
	dir := cmp.Or(env.Get("OPENCODE_CONFIG_DIR"),
		filepath.Join(cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(env.Home(), ".config")), "opencode"))
	var all rawjson.Object
	for _, path := range []string{filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc"), env.Get("OPENCODE_CONFIG")} {
		layer, err := driver.ReadJSONConfig(path)
		if err != nil {
			return userConfig{}, err
		}
		all = all.Merge(anchorFiles(layer, filepath.Dir(path)))
	}
	inline, err := driver.ParseJSONConfig("OPENCODE_CONFIG_CONTENT", []byte(env.Get("OPENCODE_CONFIG_CONTENT")))
	if err != nil {
		return userConfig{}, err
	}
	all = all.Merge(inline)

	user := userConfig{dir: dir, carried: all.Only(carriedKeys), model: expand(all.Get("model").Str, env)}
	if model := all.Get("model"); model.IsObject() {
		user.model = strings.TrimSuffix(model.Get("providerID").Str+"/"+model.Get("model").Str+"#"+model.Get("variant").Str, "#")
	}
	var rules []string
	for rule := range all.Get("policies").Values() {
		if rule.Get("action").Str == "provider.use" {
			rules = append(rules, rule.Raw)
		}
	}
	user.carried.Set("policies", rawjson.Array(rules...))
	return user, nil
}

// anchorFiles makes each {file:…} absolute, since the configuration is about to move.
func anchorFiles(config rawjson.Object, dir string) rawjson.Object {
	dir, _ = filepath.Abs(dir)
	prefix := strings.Trim(rawjson.Quote(filepath.ToSlash(dir)), `"`)
	return rawjson.ParseObject(fileReference.ReplaceAllStringFunc(config.String(), func(reference string) string {
		path := fileReference.FindStringSubmatch(reference)[1]
		if filepath.IsAbs(path) || strings.HasPrefix(path, "~") {
			return reference
		}
		return "{file:" + prefix + "/" + path + "}"
	}))
}

func expand(value string, env providers.Env) string {
	if match := envReference.FindStringSubmatch(value); match != nil {
		return env.Get(match[1])
	}
	if match := fileReference.FindStringSubmatch(value); match != nil {
		content, _ := os.ReadFile(pathIn(match, env)) // the CLI reports one that it cannot read
		return strings.TrimSpace(string(content))
	}
	return value
}

// pathIn returns the file that a match of fileReference names.
func pathIn(match []string, env providers.Env) string {
	if name, inHome := strings.CutPrefix(match[1], "~/"); inHome {
		return filepath.Join(env.Home(), name)
	}
	return filepath.Clean(match[1])
}

// secrets returns the keys of the user's own endpoints.
func (u userConfig) secrets(env providers.Env) []string {
	var secrets []string
	for _, path := range []string{"providers.@values.#.settings.apiKey", "provider.@values.#.options.apiKey"} {
		for key := range gjson.Get(u.carried.String(), path).Values() {
			secrets = append(secrets, expand(key.Str, env))
		}
	}
	return secrets
}

// hasKeyFor reports whether the configuration gives a vendor a key. Other logins are in OpenCode's database.
func (u userConfig) hasKeyFor(vendor string) bool {
	vendor = gjson.Escape(vendor)
	return u.carried.Get("providers").Get(vendor+".settings.apiKey").Exists() || u.carried.Get("provider").Get(vendor+".options.apiKey").Exists()
}
