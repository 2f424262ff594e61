package check

import (
	"context"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/cases"
)

// part is the answer or a part of it: text, or JSON that is not a string.
type part struct {
	text   string
	isJSON bool
}

func partOf(value gjson.Result) part {
	if value.Type == gjson.String {
		return part{text: strings.TrimSpace(value.Str)}
	}
	return part{value.Raw, true}
}

func (p part) String() string {
	if p.isJSON {
		return shorten(p.text)
	}
	return quote(p.text)
}

func (c Check) compare(ctx context.Context, subject Subject) (finding, error) {
	f := finding{expected: map[Kind]string{Equals: "", Contains: "text that contains ", Matches: "text that matches "}[c.Kind] + quote(c.Value)}
	p := part{text: strings.TrimSpace(*subject.Text)}
	switch answer := jsonOf(subject); {
	case c.At != "":
		f.expected += " at " + c.At
		value, err := valueAt(ctx, c.At, answer)
		if err != nil || value.Type == gjson.Null && (c.Kind != Equals || !isThere(ctx, c.At, answer)) {
			f.hopeless, f.found = true, "nothing there, in "+p.String()
			return f, ctx.Err()
		}
		p = partOf(value)
	case c.Kind == Equals && p.text != strings.TrimSpace(c.Value) && answer != nil && (subject.JSON != nil || gjson.Parse(c.Value).Type == gjson.JSON):
		p = partOf(gjson.ParseBytes(answer))
	}

	f.found = p.String()
	switch whole := gjson.Parse(p.text); {
	case c.Kind == Equals:
		f.holds = c.equal(p, strings.TrimSpace(c.Value))
	case c.Kind == Contains && p.isJSON && whole.IsArray():
		f.holds = slices.ContainsFunc(whole.Array(), func(item gjson.Result) bool { return c.equal(partOf(item), strings.TrimSpace(c.Value)) })
	case c.Kind == Contains:
		f.holds = strings.Contains(c.fold(p.text), c.fold(c.Value))
	default:
		pattern, err := c.pattern()
		if err != nil {
			return f, err
		}
		f.holds = pattern.MatchString(p.text)
	}
	return f, nil
}

func (c Check) pattern() (*regexp.Regexp, error) {
	if c.IgnoreCase {
		return regexp.Compile("(?i)" + c.Value)
	}
	return regexp.Compile(c.Value)
}

func (c Check) fold(text string) string {
	if c.IgnoreCase {
		return cases.Fold().String(text)
	}
	return text
}

// equal reads the expected text in the type that the answer has, because all that a table holds is text.
func (c Check) equal(found part, expected string) bool {
	if !found.isJSON {
		return c.fold(found.text) == c.fold(expected)
	}
	switch value := gjson.Parse(found.text); value.Type {
	case gjson.Number:
		return sameNumber(value.Raw, expected)
	case gjson.JSON:
		return gjson.Valid(expected) && c.sameJSON(value, gjson.Parse(expected))
	default:
		return strings.EqualFold(value.Raw, expected) || value.Type == gjson.Null && expected == ""
	}
}

func (c Check) sameJSON(found, expected gjson.Result) bool {
	switch {
	case found.IsArray() && expected.IsArray():
		return slices.EqualFunc(found.Array(), expected.Array(), c.sameJSON)
	case found.IsObject() && expected.IsObject():
		return maps.EqualFunc(found.Map(), expected.Map(), c.sameJSON)
	default:
		return expected.Type != gjson.JSON && c.equal(partOf(found), partOf(expected).text)
	}
}

// decimal bounds the exponent, which would otherwise take any amount of memory to write out.
var decimal = regexp.MustCompile(`^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?$`)

func sameNumber(a, b string) bool {
	if !decimal.MatchString(a) || !decimal.MatchString(b) {
		return a == b
	}
	x, _ := new(big.Rat).SetString(a)
	y, _ := new(big.Rat).SetString(b)
	return x != nil && y != nil && x.Cmp(y) == 0
}
