package providers

import (
	"testing"
	"time"
)

func TestResetTime(t *testing.T) {
	now := time.Date(2025, 12, 30, 12, 0, 0, 0, time.FixedZone("the CLI's", 2*60*60))
	for message, want := range map[string]string{
		"Claude AI usage limit reached|1762952400":                       "2025-11-12 13:00:00",
		"Your limit will reset at 1pm (Etc/GMT+5).":                      "2025-12-30 18:00:00",
		"You've hit your limit · resets 1:30am (Asia/Dhaka)":             "2025-12-30 19:30:00",
		"You've hit your limit · resets Feb 16, 11am (Europe/Berlin)":    "2026-02-16 10:00:00",
		"Weekly limit reached ∙ resets Dec 31 at 12pm (UTC)":             "2025-12-31 12:00:00",
		"or try again in 2 days 17 hours 14 minutes.":                    "2026-01-02 03:14:00",
		"or try again at Jun 11th, 2026 12:27 AM.":                       "2026-06-10 22:27:00",
		"or try again at 5:50 PM.":                                       "2025-12-30 15:50:00",
		"or try again at 11:59 AM.":                                      "2025-12-30 09:59:00", // just past, and not tomorrow
		`{"type":"usage_limit_reached","resets_at":1767225600}`:          "2026-01-01 00:00:00",
		`{"type":"usage_limit_reached","resets_in_seconds":90}`:          "2025-12-30 10:01:30",
		"TerminalQuotaError: Your quota will reset after 1h2m3s.":        "2025-12-30 11:02:03",
		"Please retry in 37.5s.":                                         "2025-12-30 10:00:37",
		"Retry-After: 20":                                                "2025-12-30 10:00:20",
		"Please try again in 250ms.":                                     "2025-12-30 10:00:00",
		"resets 3pm (Mars/Olympus)":                                      "0001-01-01 00:00:00",
		"You have exhausted your daily quota. Try again 3 times, later.": "0001-01-01 00:00:00",
	} {
		if got := resetTime(message, now).UTC().Format(time.DateTime); got != want {
			t.Errorf("%q lifts at %s, want %s", message, got, want)
		}
	}
}
