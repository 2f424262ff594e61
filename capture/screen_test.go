package capture

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

// play shows each output on a screen of 10x4, with a frame after it.
func play(t *testing.T, reprints bool, outputs ...string) *screen {
	t.Helper()
	s := newScreen(Size{10, 4}, reprints)
	t.Cleanup(s.close)
	for _, output := range outputs {
		relay(iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(output, "\n", "\r\n"))), s.write)
		s.frame()
	}
	return s
}

func TestTranscript(t *testing.T) {
	const alternate, back, wipe = "\x1b[?1049h", "\x1b[?1049l", "\x1b[H\x1b[2J"
	for name, test := range map[string]struct {
		outputs  []string
		reprints bool
		want     string
	}{
		"scrollback":            {outputs: []string{"1\n2\n3\n4\n5\n6"}, want: "1 2 3 4 5 6"},
		"a line drawn again":    {outputs: []string{"wait", "\r\x1b[Kdone"}, want: "done"},
		"clear":                 {outputs: []string{"old", wipe + "\x1b[3Jnew"}, want: "old new"},
		"a reprint":             {outputs: []string{"same", wipe + "\x1b[3Jsame"}, reprints: true, want: "same"},
		"a title with 0x9C":     {outputs: []string{"\x1b]0;✳ title\atext"}, want: "text"},
		"wide up to the edge":   {outputs: []string{"一二三四五\x1b[1mx六"}, want: "一二三四五 x六"},
		"wide across the edge":  {outputs: []string{"a一二三四五"}, want: "a一二三四 五"},
		"wide and then newline": {outputs: []string{"一二三四五\nx"}, want: "一二三四五 x"},
		"concealed":             {outputs: []string{"a\x1b[8mhidden"}, want: "a"},
		"margins past the edge": {outputs: []string{"\x1b[?69h\x1b[1;99s\x1b[1;99r1\n2\n3\n4\n5"}, want: "1 2 3 4 5"},
		"a page that is left":   {outputs: []string{alternate + "page" + back + "after"}, want: "page after"},
		"pages that turn":       {outputs: []string{alternate + "a\nb", wipe + "c\nd"}, want: "a b c d"},
		"a page that scrolls":   {outputs: []string{alternate + "a\nb\nc\nbar", wipe + "b\nc\nd\nbar"}, want: "a b c d bar"},
	} {
		t.Run(name, func(t *testing.T) {
			want := strings.ReplaceAll(test.want, " ", "\n") + "\n"
			if got := play(t, test.reprints, test.outputs...).transcript(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestFewerRowsLoseNoLine(t *testing.T) {
	s := play(t, false, "1\n2\n3\n4")
	s.resize(Size{10, 2})
	if s.write("!"); s.transcript() != "1\n2\n3\n4!\n" {
		t.Errorf("got %q", s.transcript())
	}
}

func TestQueriesAreAnswered(t *testing.T) {
	for query, want := range map[string]string{"\nab\x1b[6n": "\x1b[2;3R", "\x1b[c": "\x1b[?62;", "\x1b]11;?\a": "\x1b]11;rgb:1616/1818/1d1d"} {
		got := make([]byte, len(want))
		if _, err := io.ReadFull(play(t, false, query).keyboard, got); err != nil || string(got) != want {
			t.Errorf("%q got %q, %v; want %q", query, got, err, want)
		}
	}
}

func TestSpans(t *testing.T) {
	want := []Span{
		{Position{0, 0}, 2, "ab", Style{Foreground: palette[1], Bold: true}},
		{Position{3, 0}, 2, "世", Style{}},
		{Position{5, 0}, 2, "──", Style{Foreground: "#010203"}},
		{Position{0, 1}, 1, " ", Style{Foreground: hex(background), Background: hex(foreground)}},
	}
	got := play(t, false, "\x1b[1;31mab\x1b[m 世\x1b[38;2;1;2;3m──\n\x1b[0;7m ").frame().Spans
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMarkupStaysText(t *testing.T) {
	var picture bytes.Buffer
	if err := WriteSVG(&picture, play(t, false, "<a>&]]>\uFFFF").frame()); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"svg>g>defs>g>text"`
	}
	if err := xml.Unmarshal(picture.Bytes(), &svg); err != nil || !slices.Contains(svg.Texts, "<a>&]]>") {
		t.Errorf("%q, %v", svg.Texts, err)
	}
}

func TestFloodsAreBounded(t *testing.T) {
	s, f, c := play(t, false), film{}, cast{}
	for i := range 2 * maxHistory {
		s.write(fmt.Sprint(i, "\r\n"))
		c.add(0, castOutput, strings.Repeat("x", 400))
		if i%40 == 0 {
			frame := s.frame()
			frame.AtMS = int64(i)
			f.add(frame)
		}
	}
	if len(s.history.lines) != maxHistory || !strings.HasSuffix(s.transcript(), "\n99999\n") {
		t.Errorf("the history has %d lines", len(s.history.lines))
	}
	if len(f.frames) != maxFrames || f.frames[0].AtMS != 0 || f.frames[maxFrames-1].AtMS != 99960 {
		t.Errorf("the film has %d frames, from %d ms", len(f.frames), f.frames[0].AtMS)
	}
	if kept := 400 * len(c.events); kept > maxCastBytes {
		t.Errorf("the cast has %d bytes", kept)
	}
}

func TestMasking(t *testing.T) {
	m := newMasker([]string{"sk-0123456789", "short"})
	for _, test := range [][2]string{
		{"a sk-0123456789 short", "a ************* short"},
		{"sk-01|23456|789", "*****|*****|***"},
		{"sk-0\x1b[3|1m12345\x1b[m6789", "****\x1b[3|1m*****\x1b[m****"},
		{"│ sk-012 │\r\n│ 3456789 │", "│ ****** │\r\n│ ******* │"},
		{"sk-012345…", "*********…"},
		{"\x1b]0;sk-0123456789\a", "\x1b]0;*************\a"},
	} {
		parts := strings.Split(test[0], "|")
		if m.across(textsOf(parts, func(part *string) *string { return part })...); strings.Join(parts, "|") != test[1] {
			t.Errorf("%q became %q, want %q", test[0], parts, test[1])
		}
	}
}
