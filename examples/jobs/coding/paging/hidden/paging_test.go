package paging

import "testing"

func TestReport(t *testing.T) {
	for items, want := range map[int]int{0: 0, 1: 1, 20: 2, 21: 3} {
		if got := Pages(items, 10); got != want {
			t.Errorf("%d items take %d pages, want %d", items, got, want)
		}
	}
}
