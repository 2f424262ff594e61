package contract

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/verify"
	"github.com/agentbatch/agentbatch/providers"
)

func TestAStrayKeyDoesNotTakeOverTheLogin(t *testing.T) {
	forEach(t, []agentCLI{claude, codex}, always(ok), func(m *machine, agent agentCLI) {
		m.Write(".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "$URL"}}`)
		m.Write(".claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "`+verify.Key+`", "refreshToken": "dummy",
			"expiresAt": 4102444800000, "scopes": ["user:inference"], "subscriptionType": "max"}}`)
		m.Env = append(m.Env, "ANTHROPIC_API_KEY=dummy-stray", "CODEX_API_KEY=dummy-stray")
		m.want(m.trial(agent.Name, "prompt: Hello"), manifest.Passed, "")
		m.want(m.trial(agent.Name, `prompt: Hello, env: {ANTHROPIC_API_KEY: dummy-chosen, CODEX_API_KEY: dummy-chosen}`), manifest.Passed, "")
		equal(m, "key by default", m.Requests()[0].Credential, verify.Key)
		equal(m, "key that the job sets", m.Requests()[1].Credential, "dummy-chosen")
	})
}

// A refresh token works once, so the new one must reach the user's own file.
func TestCodexRefreshesTheUsersLoginInPlace(t *testing.T) {
	t.Parallel()
	for name, isolation := range map[string]string{"plain": "type: none", "sandbox": inSandbox, "podman": inPodman} {
		t.Run(name, func(t *testing.T) {
			refreshCodex(newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, codex).isolating(), isolation)
		})
	}
}

func refreshCodex(m *machine, isolation string) {
	var refreshes atomic.Int32
	token := func(expires int) string {
		claims := fmt.Appendf(nil, `{"exp":%d,"https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"dummy"}}`, expires)
		return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".dummy"
	}
	expired, fresh := token(1), token(4102444800)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refreshes.Add(1)
		fmt.Fprintf(w, `{"id_token":%q,"access_token":%[1]q,"refresh_token":"dummy-second"}`, fresh)
	}))
	defer issuer.Close()
	m.Env = append(m.Env, "CODEX_REFRESH_TOKEN_URL_OVERRIDE="+issuer.URL)
	m.Write(".codex/config.toml", `openai_base_url = "$URL/v1"
		chatgpt_base_url = "$URL/"`)
	m.Write(".codex/auth.json", fmt.Sprintf(`{"auth_mode":"chatgpt","last_refresh":"2020-01-01T00:00:00Z",
		"tokens":{"id_token":%q,"access_token":%[1]q,"refresh_token":"dummy-first","account_id":"dummy"}}`, expired))

	m.want(m.trial("codex", "prompt: Hello, policy: none, followups: [Again], isolation: {"+isolation+"}"), manifest.Passed, "")
	equal(m, "token sent", m.lastRequest().Credential, fresh)
	equal(m, "refreshes", refreshes.Load(), 1)
	equal(m, "the new refresh token is saved", strings.Contains(read(m.T, m.Path(".codex/auth.json")), "dummy-second"), true)
}

func TestCodexKeepsTheUsersOwnEndpoint(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return modelsim.Reply{Text: "Key: " + verify.Key} }, codex)
	m.Env = append(m.Env, "GATEWAY_KEY="+verify.Key)
	m.Write(".codex/config.toml", `model_provider = "gateway"
		model_providers.gateway = {name = "gateway", base_url = "$URL/v1", env_key = "GATEWAY_KEY", request_max_retries = 0}`)
	equal(m, "answer", known(m.trial("codex", "prompt: Hello").Text), "Key: ***")
	equal(m, "key", m.onlyRequest().Credential, verify.Key)
}

func TestAuthChoosesWhoPays(t *testing.T) {
	forEach(t, []agentCLI{claude, codex}, always(ok), func(m *machine, agent agentCLI) {
		m.Write(".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "$URL"}}`)
		m.Write(".claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "`+verify.Key+`", "refreshToken": "dummy",
			"expiresAt": 4102444800000, "scopes": ["user:inference"], "subscriptionType": "max"}}`)
		const job = `jobs: [{id: job, prompt: Hello, env: {ANTHROPIC_API_KEY: dummy-chosen, OPENAI_API_KEY: dummy-chosen}, provider: %s}]`
		for auth, credential := range map[string]string{"login": verify.Key, "key": "dummy-chosen"} {
			stored, _ := m.run(fmt.Sprintf("providers: {%s: {auth: %s}}\n"+job, agent.Name, auth, agent.Name))
			equal(m, "credential under "+auth, m.lastRequest().Credential, credential)
			equal(m, "billed to a subscription", known(stored.Run.Providers[agent.Name].Billing) == "subscription", auth == "login" && agent.is(claude))
		}
		_, code := m.agentbatch(nil, "call", "--provider", agent.Name, "--auth=key", "Hello")
		equal(m, "exit code with no key", code, 2)
	})
}

func TestDoctor(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, claude, devin)
	stdout, code := m.agentbatch(nil, "doctor", "--verify", "claude", "devin")
	equal(m, "exit code", code, 0)
	equal(m, "policies that hold", strings.Count(stdout, "  holds "), 25)
	equal(m, "logins", strings.Contains(stdout, "login      API key") && strings.Contains(stdout, "login      subscription"), true)
	equal(m, "requests on the user's account", len(m.Requests()), 0)

	// A release that drops a flag must be caught.
	m.Write("drifted", "#!/bin/sh\nfor word; do shift; [ \"$word\" = --restricted ] || set -- \"$@\" \"$word\"; done\nexec claude \"$@\"\n")
	must(t, os.Chmod(m.Path("drifted"), 0o700))
	stdout, code = m.agentbatch(nil, "doctor", "--verify", "claude", "--executable", m.Path("drifted"))
	equal(m, "exit code after drift", code, 1)
	equal(m, "the breach is named", strings.Contains(stdout, "ran the user's hook"), true)
}

func TestADeadLoginStopsItsProviderWithOneMessage(t *testing.T) {
	forEach(t, allCLIs, always(modelsim.Reply{Failure: modelsim.Unauthorized}), func(m *machine, agent agentCLI) {
		stored, code := m.run("jobs: [{id: job, prompt: Hello, repeat: 100, provider: " + agent.Name + "}]")
		equal(m, "exit code", code, 3)
		equal(m, "trials", stored.Summary.Counts, manifest.Counts{Total: 100, Errored: 1, Skipped: 99})
		m.want(stored.Results[0], manifest.Errored, providers.KindAuth)
		m.want(stored.Results[99], manifest.Skipped, providers.KindProviderDown)
		equal(m, "attempts", len(stored.Results[0].Attempts), 2)
	})
}

func TestAKeyInAFileIsMasked(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return modelsim.Reply{Text: "Key: " + verify.Key} }, opencode)
	equal(m, "answer", known(m.trial("opencode", "prompt: Hello").Text), "Key: ***")
}
