package claude

import (
	"cmp"
	"path/filepath"
	"regexp"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

var (
	carriedSettings = []string{
		"model", "effortLevel", "modelOverrides",
		"apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "forceLoginMethod", "forceLoginOrgUUID",
	}
	// carriedVariable matches the variables that say where the model is and how to reach it.
	carriedVariable = regexp.MustCompile(`^(?:(?:ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|VERTEX)_.*|CLOUD_ML_REGION|API_TIMEOUT_MS|` +
		`CLAUDE_CODE_(?:USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE)|SKIP_\w+_AUTH|OAUTH_TOKEN|CLIENT_\w+|API_KEY_HELPER_TTL_MS|MAX_RETRIES|DISABLE_EXPERIMENTAL_BETAS|DISABLE_NONESSENTIAL_TRAFFIC)|` +
		`DISABLE_(?:TELEMETRY|ERROR_REPORTING)|(?i:https?_proxy|no_proxy)|NODE_EXTRA_CA_CERTS)$`)
)

// userSettings is what carries over from the settings file that --restricted
// ignores: the login, the endpoint and the default model.
type userSettings struct {
	carried rawjson.Object
	env     map[string]string
}

func configDir(env providers.Env) string {
	return cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(env.Home(), ".claude"))
}

func readUserSettings(env providers.Env) (userSettings, error) {
	all, err := driver.ReadJSONConfig(filepath.Join(configDir(env), "settings.json"))
	if err != nil {
		return userSettings{}, err
	}
	user := userSettings{carried: all.Only(carriedSettings), env: map[string]string{}}
	for key, value := range all.Get("env").All() {
		if carriedVariable.MatchString(key.Str) {
			user.env[key.Str] = value.String()
		}
	}
	return user, nil
}
