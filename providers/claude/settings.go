package claude

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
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

func readUserSettings(env providers.Env) (userSettings, error) {
	dir := cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(oneshot.Home(env), ".claude"))
	all, err := oneshot.ReadJSONConfig(filepath.Join(dir, "settings.json"))
	if err != nil {
		return userSettings{}, err
	}

	user := userSettings{env: map[string]string{}}
	for key, value := range all.Get("env").All() {
		// The file beats the inherited environment, as in the CLI, but not the job.
		_, chosen := env.Set[key.Str]
		if carriedVariable.MatchString(key.Str) && !chosen && !slices.Contains(env.Unset, key.Str) {
			user.env[key.Str] = value.String()
		}
	}
	user.carried = all.Only(carriedSettings)
	return user, nil
}
