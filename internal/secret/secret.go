// Package secret keeps credentials out of what is stored and shown.
package secret

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// Mask stands where a secret was.
const Mask = "***"

// shortest keeps values such as "1" or "true" from being masked wherever they occur.
const shortest = 8

// modelCredential is narrow on purpose: masking POSTGRES_PASSWORD=postgres would damage answers.
var modelCredential = regexp.MustCompile(
	`_(?:API_KEY|O?AUTH_TOKEN)$|^(?:AWS_SECRET_ACCESS_KEY|AWS_SESSION_TOKEN|AWS_BEARER_TOKEN_BEDROCK|ANTHROPIC_CUSTOM_HEADERS)$`)

// InEnvironment returns the model credentials among NAME=VALUE pairs.
func InEnvironment(pairs []string) []string {
	var secrets []string
	for _, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); modelCredential.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// Masker hides a set of secrets. The zero value hides nothing.
type Masker struct {
	secrets []string // longest first, so that one inside another leaves no remainder
}

// NewMasker hides the secrets that are long enough to be told from ordinary text.
func NewMasker(secrets []string) Masker {
	var m Masker
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= shortest {
			quoted := rawjson.Quote(secret)
			m.secrets = append(m.secrets, secret, quoted[1:len(quoted)-1])
		}
	}
	slices.Sort(m.secrets)
	m.secrets = slices.Compact(m.secrets)
	slices.SortStableFunc(m.secrets, func(a, b string) int { return len(b) - len(a) })
	return m
}

// Text masks text.
func (m Masker) Text(text string) string {
	for _, secret := range m.secrets {
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return text
}

// JSON masks a JSON value, and keeps it valid.
func (m Masker) JSON(text string) string {
	if len(m.secrets) == 0 || m.Text(text) == text && !strings.Contains(text, `\`) {
		return text
	}
	switch value := gjson.Parse(text); {
	case value.IsObject():
		object := rawjson.ParseObject(text)
		for i, member := range object {
			object[i] = rawjson.Member{Key: m.Text(member.Key), Value: m.JSON(member.Value)}
		}
		return object.String()
	case value.IsArray():
		var items []string
		for item := range rawjson.Items(value) {
			items = append(items, m.JSON(item))
		}
		return rawjson.Array(items...)
	case value.Type == gjson.String:
		return rawjson.Quote(m.Text(value.Str))
	default:
		return rawjson.Quote(m.Text(value.Raw))
	}
}
