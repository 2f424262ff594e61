package codex

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const loginFile = "auth.json"

// carriedConfig is what carries over from the user's config.toml: the login, the endpoint and the default model.
type carriedConfig struct {
	Model            string `toml:"model,omitempty"`
	Effort           string `toml:"model_reasoning_effort,omitempty"`
	ContextWindow    int    `toml:"model_context_window,omitempty"`
	Catalog          string `toml:"model_catalog_json,omitempty"`
	Provider         string `toml:"model_provider,omitempty"`
	OpenAIBaseURL    string `toml:"openai_base_url,omitempty"`
	ChatGPTBaseURL   string `toml:"chatgpt_base_url,omitempty"`
	ForcedLogin      string `toml:"forced_login_method,omitempty"`
	CredentialsStore string `toml:"cli_auth_credentials_store,omitempty"`
	// Providers are the user's own tables, passed on as they are.
	Providers map[string]map[string]any `toml:"model_providers,omitempty"`
}

// userHome is what we take from the user's CODEX_HOME.
type userHome struct {
	dir    string
	config carriedConfig
	login  providers.Billing
	// dotEnv is copied and not linked, since the user's own Codex would heed what an agent wrote there.
	dotEnv []byte
}

func readUserHome(env providers.Env) (userHome, error) {
	dir, err := filepath.Abs(cmp.Or(env.Get("CODEX_HOME"), filepath.Join(env.Home(), ".codex")))
	if err != nil {
		return userHome{}, err
	}
	user := userHome{dir: dir, login: providers.BillingNone}
	path := filepath.Join(dir, "config.toml")
	text, err := driver.ReadIfPresent(path)
	if err != nil {
		return user, err
	}
	if err := toml.Unmarshal(text, &user.config); err != nil {
		return user, fmt.Errorf("%s: %w", path, err)
	}
	maps.DeleteFunc(user.config.Providers, func(name string, _ map[string]any) bool { return name != user.config.Provider })
	if catalog := user.config.Catalog; filepath.IsLocal(catalog) && catalog[0] != '~' {
		user.config.Catalog = filepath.Join(dir, catalog)
	}

	user.dotEnv, _ = driver.ReadIfPresent(filepath.Join(dir, ".env")) // Codex passes over one that it cannot read, too
	login, err := driver.ReadIfPresent(filepath.Join(dir, loginFile))
	if gjson.GetBytes(login, "tokens").IsObject() && gjson.GetBytes(login, "auth_mode").Str != "apikey" {
		user.login = providers.BillingSubscription
	} else if login != nil {
		user.login = providers.BillingKey
	}
	return user, err
}

func (u userHome) endpointHasItsOwnKey() bool {
	endpoint, custom := u.config.Providers[u.config.Provider]
	return custom && endpoint["requires_openai_auth"] != true
}

func (u userHome) loginInKeyring() bool {
	store := u.config.CredentialsStore
	return len(u.config.Providers) == 0 && (store == "keyring" || store == "auto" && u.login == providers.BillingNone)
}

// variables names those that the endpoint takes its credentials from.
func (u userHome) variables() []string {
	endpoint := u.config.Providers[u.config.Provider]
	named := []string{fmt.Sprint(endpoint["env_key"])}
	headers, _ := endpoint["env_http_headers"].(map[string]any)
	for _, name := range headers {
		named = append(named, fmt.Sprint(name))
	}
	return named
}

var credentialHeader = regexp.MustCompile(`(?i)key|token|authorization`)

// secrets returns the credentials of the user's own endpoint.
func (u userHome) secrets(env providers.Env) []string {
	endpoint := u.config.Providers[u.config.Provider]
	variable, _ := endpoint["env_key"].(string)
	token, _ := endpoint["experimental_bearer_token"].(string)
	secrets := append(driver.SecretsIn(filepath.Join(u.dir, loginFile)), env.Get(variable), token)
	headers, _ := endpoint["http_headers"].(map[string]any)
	for name, value := range headers {
		if credentialHeader.MatchString(name) {
			secrets = append(secrets, strings.TrimPrefix(fmt.Sprint(value), "Bearer "))
		}
	}
	return secrets
}
