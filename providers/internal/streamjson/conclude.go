package streamjson

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// apiError matches how Qwen reports a failed request, as if it were the answer.
var apiError = regexp.MustCompile(`(?s)^\[API Error: .*|\[API Error: [^\n]*\]$`)

// brokenStream begins the one such report that follows a request which was paid for.
const brokenStream = "[API Error: Model stream ended"

var leadingStatus = regexp.MustCompile(`^\[API Error: (\d{3})\b`)

var startupPhrases = slices.Concat([]driver.Phrase{
	{Words: "--json-schema", Kind: providers.KindInvalidRequest},
	{Words: "already in use", Kind: providers.KindInvalidRequest},
}, phrases)

func (d *decoder) Done() bool { return d.final != nil && !d.wentOn && len(d.tasks) == 0 }

func (d *decoder) Conclude(exit *providers.Exit) (providers.Result, *providers.Error) {
	result, final := d.result, d.final
	if final == nil || exit != nil && !d.Done() && (d.wentOn || exit.Stopped) {
		return result, driver.Unfinished(*exit, startupPhrases...)
	}
	if d.unpriced {
		result.CostUSD = nil
	}

	switch failed := apiError.FindString(final.Result); {
	case final.Subtype == "error_max_structured_output_retries" && d.lastOffered != "":
		result.Text = d.lastOffered // for the schema as written to judge
	case final.IsError || strings.HasPrefix(final.Subtype, "error"):
		message := cmp.Or(final.Result, strings.Join(final.Errors, "; "), gjson.GetBytes(final.Error, "message").Str, final.Subtype)
		return result, &providers.Error{Kind: d.errorKind(message), Message: message, ResetsAt: d.resetsAt}
	case failed != "" && (!d.metered || strings.HasPrefix(failed, brokenStream)) && final.ModelUsage == nil: // an answer that quotes it has used tokens
		return result, providers.Errorf(kindOfAPIError(failed), "%s", failed)
	case final.Turns != nil && *final.Turns == 0:
		return result, providers.Errorf(providers.KindProtocol, "the CLI answered by itself, without the model: %s", final.Result)
	case exit != nil && !exit.Is(0) && !exit.Stopped:
		return result, driver.ExitError(providers.KindExit, *exit)
	case len(final.StructuredOutput) > 0 && string(final.StructuredOutput) != "null":
		result.Text = cmp.Or(d.accepted, string(final.StructuredOutput))
	default:
		result.Text = d.continued + final.Result
	}
	return result, nil
}

func kindOfAPIError(message string) providers.ErrorKind {
	otherwise := providers.KindServer
	if match := leadingStatus.FindStringSubmatch(message); match != nil {
		status, _ := strconv.Atoi(match[1])
		if otherwise = providers.KindOfStatus(status); otherwise != providers.KindRateLimit {
			return otherwise
		}
	}
	return driver.Classify(message, phrases, otherwise)
}

var (
	kindByCode = map[string]providers.ErrorKind{
		"refusal":                             providers.KindRefusal,
		"usage_limit_reached":                 providers.KindUsageLimit,
		"error_max_turns":                     providers.KindAgentLimit,
		"error_max_budget_usd":                providers.KindAgentLimit,
		"error_max_structured_output_retries": providers.KindSchema,
		"authentication_failed":               providers.KindAuth,
		"billing_error":                       providers.KindUsageLimit,
		"invalid_request":                     providers.KindInvalidRequest,
		"model_not_found":                     providers.KindInvalidRequest,
		"max_output_tokens":                   providers.KindOutputLimit,
		"server_error":                        providers.KindServer,
	}
	// phrases tell the two kinds of limit apart, and serve the releases that give no code.
	phrases = append([]driver.Phrase{
		{Words: "hit your limit", Kind: providers.KindUsageLimit},
		{Words: "no conversation found", Kind: providers.KindSessionNotFound},
		{Words: "requires a valid session id", Kind: providers.KindSessionNotFound},
	}, driver.CommonPhrases...)
)

func (d *decoder) errorKind(message string) providers.ErrorKind {
	final := d.final
	for _, code := range []string{final.StopReason, final.APIError, final.Subtype, d.errorClass} {
		if kind, ok := kindByCode[code]; ok {
			return kind
		}
	}
	otherwise := providers.KindExit
	if d.errorClass == "rate_limit" {
		otherwise = providers.KindRateLimit
	} else if final.APIErrorStatus != 0 {
		otherwise = providers.KindOfStatus(final.APIErrorStatus)
	}
	return driver.Classify(message, phrases, otherwise)
}
