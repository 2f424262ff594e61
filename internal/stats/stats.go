// Package stats says how far a pass rate can be trusted. The unit is the case:
// repeats of one case are alike, and say little about the next case.
package stats

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// Alpha is the chance of a false alarm that every interval and test allows.
const Alpha = 0.05

// Tally is one case's trials that were measured.
type Tally struct {
	Passed int `json:"passed"`
	Trials int `json:"trials"`
}

// Rate returns the share that passed.
func (t Tally) Rate() float64 { return float64(t.Passed) / float64(t.Trials) }

// Flaky reports whether the case both passed and failed.
func (t Tally) Flaky() bool { return t.Passed > 0 && t.Passed < t.Trials }

// Cases counts the cases that have each tally.
type Cases map[Tally]int

// mean averages a score over the cases with at least k trials, in a fixed order so that the same cases give the same digits.
func (c Cases) mean(k int, score func(Tally) float64) (mean float64, cases int) {
	byCounts := func(a, b Tally) int { return cmp.Or(a.Trials-b.Trials, a.Passed-b.Passed) }
	for _, tally := range slices.SortedFunc(maps.Keys(c), byCounts) {
		if tally.Trials >= k {
			mean, cases = mean+score(tally)*float64(c[tally]), cases+c[tally]
		}
	}
	return mean / float64(cases), cases
}

// Interval returns the Clopper-Pearson interval for the sum of the cases' own rates. There must be a case.
func (c Cases) Interval() (low, high float64) {
	mean, cases := c.mean(1, Tally.Rate)
	passed, failed := mean*float64(cases), (1-mean)*float64(cases)
	if passed > 0 {
		low = mathext.InvRegIncBeta(passed, failed+1, Alpha/2)
	}
	if high = 1; failed > 0 {
		high = mathext.InvRegIncBeta(passed+1, failed, 1-Alpha/2)
	}
	return low, high
}

// PassAt returns the chance that at least one of k trials passes (arXiv 2107.03374), over the cases that have k.
func (c Cases) PassAt(k int) float64 {
	mean, _ := c.mean(k, func(t Tally) float64 { return 1 - allAmong(t.Trials-t.Passed, t.Trials, k) })
	return mean
}

// PassHat returns the chance that all of k trials pass (arXiv 2406.12045), over the cases that have k.
func (c Cases) PassHat(k int) float64 {
	mean, _ := c.mean(k, func(t Tally) float64 { return allAmong(t.Passed, t.Trials, k) })
	return mean
}

// allAmong is the chance that k of n, drawn without replacement, are all among some.
func allAmong(some, n, k int) float64 {
	chance := 1.0
	for i := range k {
		chance *= float64(max(some-i, 0)) / float64(n-i)
	}
	return chance
}

// Percentile interpolates in sorted values, of which there must be one.
func Percentile(sorted []int64, share float64) int64 {
	whole, part := math.Modf(share * float64(len(sorted)-1))
	below, above := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return below + int64(math.Round(part*float64(above-below)))
}
