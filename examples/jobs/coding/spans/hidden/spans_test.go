package spans

import "testing"

func TestReport(t *testing.T) {
	got := Merge([]Span{{1, 10}, {2, 3}, {9, 12}, {20, 21}})
	if len(got) != 2 || got[0] != (Span{1, 12}) || got[1] != (Span{20, 21}) {
		t.Errorf("got %v", got)
	}
}
