package providers

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for the zones that limits are stated in
)

var (
	resetInUnix  = regexp.MustCompile(`(?:limit reached\||resets_?at\\?"?: ?)(\d{10})\b`)
	resetIn      = regexp.MustCompile(`(?:(?:try again|retry|resets?)[ -](?:in|after):?|resets_in_seconds\\?":) *(\d[\w., ]*)`)
	durationPart = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(ms|millis|d|h|m|s|)[a-z]*(?:[, ]|and )*`)
	resetOnClock = regexp.MustCompile(`(?i)(?:try again|resets?)(?: at| on)? (?:([a-z]{3})[a-z]* (\d{1,2})(?:st|nd|rd|th)?,? (?:(\d{4}),? )?(?:at )?)?` +
		`(\d{1,2})(?::(\d\d))?[ \x{202f}]?([ap]m)?(?: \(([^)]+)\))?`)
	units = map[string]time.Duration{"ms": time.Millisecond, "millis": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
)

// resetTime reads from a limit's message when it lifts. A time with no zone is in now's.
func resetTime(message string, now time.Time) time.Time {
	lower := strings.ToLower(message)
	if match := resetInUnix.FindStringSubmatch(lower); match != nil {
		seconds, _ := strconv.ParseInt(match[1], 10, 64)
		return time.Unix(seconds, 0)
	}
	if match := resetIn.FindStringSubmatch(lower); match != nil {
		for part, rest := durationPart.FindStringSubmatch(match[1]), match[1]; part != nil; part = durationPart.FindStringSubmatch(rest) {
			amount, _ := strconv.ParseFloat(part[1], 64)
			now, rest = now.Add(time.Duration(amount*float64(units[part[2]]))), rest[len(part[0]):]
		}
		return now
	}
	if match := resetOnClock.FindStringSubmatch(message); match != nil && match[5]+match[6] != "" {
		return onClock(match, now)
	}
	return time.Time{}
}

func onClock(match []string, now time.Time) time.Time {
	number := func(i int) int {
		n, _ := strconv.Atoi(match[i])
		return n
	}
	if match[7] != "" {
		zone, err := time.LoadLocation(match[7])
		if err != nil {
			return time.Time{}
		}
		now = now.In(zone)
	}
	hour := number(4)
	if match[6] != "" {
		if hour %= 12; strings.EqualFold(match[6], "pm") {
			hour += 12
		}
	}

	year, month, day := now.Date()
	if named, err := time.Parse("Jan", match[1]); err == nil {
		month, day, year = named.Month(), number(2), cmp.Or(number(3), year)
	}
	reset := time.Date(year, month, day, hour, number(5), 0, 0, now.Location())
	// A limit can outlast its stated time, so a time that has only just passed is not tomorrow's.
	const halfYear = 183 * 24 * time.Hour
	switch yearless := match[3] == ""; {
	case match[1] == "" && now.Sub(reset) > time.Hour:
		return reset.AddDate(0, 0, 1)
	case match[1] == "" && reset.Sub(now) > 23*time.Hour:
		return reset.AddDate(0, 0, -1)
	case yearless && now.Sub(reset) > halfYear:
		return reset.AddDate(1, 0, 0)
	case yearless && reset.Sub(now) > halfYear:
		return reset.AddDate(-1, 0, 0)
	default:
		return reset
	}
}

// now returns the time as the CLI's clock shows it.
func (c *Client) now() time.Time {
	if name, set := c.setup.Env.Lookup("TZ"); set {
		if zone, err := time.LoadLocation(strings.TrimPrefix(name, ":")); err == nil {
			return time.Now().In(zone)
		}
	}
	return time.Now()
}
