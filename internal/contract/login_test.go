package contract

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
)

func TestAStrayKeyDoesNotTakeOverTheLogin(t *testing.T) {
	forEach(t, []agentCLI{claude, codex}, always(ok), func(m *machine, agent agentCLI) {
		m.write(".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "$URL"}}`)
		m.write(".claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "`+dummyKey+`", "refreshToken": "dummy",
			"expiresAt": 4102444800000, "scopes": ["user:inference"], "subscriptionType": "max"}}`)
		m.env = append(m.env, "ANTHROPIC_API_KEY=dummy-stray", "CODEX_API_KEY=dummy-stray")
		m.want(m.trial(agent.name, "prompt: Hello"), manifest.Passed, "")
		m.want(m.trial(agent.name, `prompt: Hello, env: {ANTHROPIC_API_KEY: dummy-chosen, CODEX_API_KEY: dummy-chosen}`), manifest.Passed, "")
		equal(m, "key by default", m.Requests()[0].Credential, dummyKey)
		equal(m, "key that the job sets", m.Requests()[1].Credential, "dummy-chosen")
	})
}

// A refresh token works once, so the new one must reach the user's own file.
func TestCodexRefreshesTheUsersLoginInPlace(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, codex)
	token := func(expires int) string {
		claims := fmt.Appendf(nil, `{"exp":%d,"https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"dummy"}}`, expires)
		return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".dummy"
	}
	expired, fresh := token(1), token(4102444800)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"id_token":%q,"access_token":%[1]q,"refresh_token":"dummy-second"}`, fresh)
	}))
	defer issuer.Close()
	m.env = append(m.env, "CODEX_REFRESH_TOKEN_URL_OVERRIDE="+issuer.URL)
	m.write(".codex/config.toml", `openai_base_url = "$URL/v1"
		chatgpt_base_url = "$URL/"`)
	m.write(".codex/auth.json", fmt.Sprintf(`{"auth_mode":"chatgpt","last_refresh":"2020-01-01T00:00:00Z",
		"tokens":{"id_token":%q,"access_token":%[1]q,"refresh_token":"dummy-first","account_id":"dummy"}}`, expired))

	m.want(m.trial("codex", "prompt: Hello"), manifest.Passed, "")
	equal(m, "token sent", m.onlyRequest().Credential, fresh)
	saved, err := os.ReadFile(m.path(".codex/auth.json"))
	must(t, err)
	equal(m, "the new refresh token is saved", strings.Contains(string(saved), "dummy-second"), true)
}

func TestCodexKeepsTheUsersOwnEndpoint(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return modelsim.Reply{Text: "Key: " + dummyKey} }, codex)
	m.env = append(m.env, "GATEWAY_KEY="+dummyKey)
	m.write(".codex/config.toml", `model_provider = "gateway"
		model_providers.gateway = {name = "gateway", base_url = "$URL/v1", env_key = "GATEWAY_KEY", request_max_retries = 0}`)
	equal(m, "answer", known(m.trial("codex", "prompt: Hello").Text), "Key: ***")
	equal(m, "key", m.onlyRequest().Credential, dummyKey)
}
