package schema

import (
	"encoding/json"
	"strings"
	"testing"
)

var findCases = []struct{ name, answer, want, fault string }{
	{name: "bare", answer: " {\"a\": 1}\n", want: `{"a": 1}`},
	{name: "scalar", answer: "42", want: "42"},
	{name: "fence", answer: "Here:\n```json\n{\"a\": 1}\n```\nDone.", want: `{"a": 1}`},
	{name: "fenced scalar", answer: "```\n\"yes\"\n```", want: `"yes"`},
	{name: "one-line fence", answer: "```json {\"a\": 1}```", want: `{"a": 1}`},
	{name: "unclosed fence", answer: "```json\r\n[1, 2]\r\n", want: `[1, 2]`},
	{name: "prose", answer: `I think {"a": {"b": "}"}} fits.`, want: `{"a": {"b": "}"}}`},
	{name: "last of several", answer: `Draft {"a": 1}, final {"b": 2}`, want: `{"b": 2}`},
	{name: "prose after fence", answer: "```json\n{\"a\": 1}\n```\nNo: {\"a\": 2}", want: `{"a": 2}`},
	{name: "array after object", answer: `{"a": 1} or rather [1, 2]`, want: `[1, 2]`},
	{name: "short array after array", answer: `[1, 2] or rather [3]`, want: `[3]`},
	{name: "citation", answer: "{\"a\": 1}\nSee [1] and items[0].\n- [ ] check", want: `{"a": 1}`},
	{name: "braces in prose", answer: `{"a": 1} fills {name} in [the form](x).`, want: `{"a": 1}`},
	{name: "code after", answer: "{\"a\": 1}\n```python\nx = {\"b\": 2}\n```", want: `{"a": 1}`},
	{name: "broken draft", answer: `{"a": 1,} I mean {"a": 2}`, want: `{"a": 2}`},
	{name: "unclosed draft", answer: `{"a": ... let me start again: {"a": 2}`, want: `{"a": 2}`},
	{name: "broken final", answer: "{\"a\": 1}\nFinal:\n{\"a\": 2,}", fault: "broken at line 3: invalid character '}'"},
	{name: "inside a broken one", answer: `{"a": oops, "b": {"c": 1}}`, fault: "broken at line 1"},
	{name: "unquoted keys", answer: `{result: {"c": 1}}`, fault: "broken at line 1"},
	{name: "cut short", answer: `[{"a": 1}, {"a": `, fault: "cut short"},
	{name: "type in prose", answer: "The type is string[] here.", fault: "holds no JSON"},
	{name: "asides after an array", answer: "[\"a\"]\n- [ ] todo\nSource: [1]", want: `["a"]`},
	{name: "empty after all", answer: `Not ["a"], but []`, want: `[]`},
	{name: "scalar on the last line", answer: "Of [1, 2], the answer is:\n**42**\n", want: "42"},
	{name: "scalar of a broken object", answer: "{\"a\":\n42", fault: "cut short"},
	{name: "broken numbers", answer: "Draft [1,2]\nFinal: [3, 4,]", fault: "broken at line 2"},
	{name: "single quotes", answer: `Draft ["a"]. Final: ['b']`, fault: "broken"},
	{name: "inside broken numbers", answer: `[1, 2, oops, [3]]`, fault: "broken"},
	{name: "broken fence", answer: "{\"a\": 1}\n```json\n{\n// note\n}\n```", fault: "broken at line 4"},
	{name: "none", answer: "I cannot {really} say.", fault: "holds no JSON"},
	{name: "empty", fault: "holds no JSON"},
}

func TestFind(t *testing.T) {
	for _, c := range findCases {
		t.Run(c.name, func(t *testing.T) {
			got, err := Find(c.answer)
			if got != c.want {
				t.Errorf("found %q, want %q", got, c.want)
			}
			wantError(t, err, c.fault)
		})
	}
}

func FuzzFind(f *testing.F) {
	for _, c := range findCases {
		f.Add(c.answer)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		if found, err := Find(answer); err == nil && (!json.Valid([]byte(found)) || !strings.Contains(answer, found)) {
			t.Errorf("found %q in %q", found, answer)
		}
	})
}

func BenchmarkFind(b *testing.B) {
	for name, unit := range map[string]string{"prose": "some words ", "openers": `{"a `, "brackets": "[", "braces": "{", "drafts": `{"a":1} `} {
		b.Run(name, func(b *testing.B) {
			answer := strings.Repeat(unit, 1<<20/len(unit))
			b.SetBytes(int64(len(answer)))
			for b.Loop() {
				_, _ = Find(answer)
			}
		})
	}
}
