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

// Shortest keeps values such as "1" or "true" from being masked wherever they occur.
const Shortest = 8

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

// Names returns the variables among NAME=VALUE pairs that hold a model credential.
func Names(pairs []string) []string {
	var names []string
	for _, pair := range pairs {
		if name, _, _ := strings.Cut(pair, "="); modelCredential.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// Masker hides a set of secrets. The zero value hides nothing.
type Masker struct {
	secrets []string // longest first, so that one inside another leaves no remainder
}

// NewMasker hides the secrets that are long enough to be told from ordinary text.
func NewMasker(secrets []string) Masker {
	var m Masker
	for _, secret := range secrets {
		if strings.Contains(secret, "\n") { // a message may quote one line of it
			secrets = slices.AppendSeq(slices.Clip(secrets), strings.Lines(secret))
		}
	}
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= Shortest {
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

// Piece masks text that may go on. It holds back an end that could be the start of a secret.
func (m Masker) Piece(text string) (masked, held string) {
	cut := len(text)
	for moved := true; moved; { // holding one secret's start back may split another
		moved = false
		for _, secret := range m.secrets {
			for start := max(cut-len(secret)+1, 0); start < cut; start++ {
				if rest := text[start:]; strings.HasPrefix(secret, rest) || strings.HasPrefix(rest, secret) {
					cut, moved = start, true
				}
			}
		}
	}
	return m.Text(text[:cut]), text[cut:]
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
