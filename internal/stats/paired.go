package stats

import (
	"math"
	"slices"
)

// Pair is one case, measured on two sides.
type Pair struct{ First, Second Tally }

// Difference returns the mean of second minus first, with its interval. There must be a pair.
//
// The interval is Bonett and Price's (2012), which adds a case that flips each way. The
// plain one has no width when all the cases agree, and claims a difference from three cases.
func Difference(pairs []Pair) (mean, low, high float64) {
	const z = 1.959964
	sum, squares := 0.0, 2.0
	for _, pair := range pairs {
		d := pair.Second.Rate() - pair.First.Rate()
		sum, squares = sum+d, squares+d*d
	}
	n := float64(len(pairs) + 2)
	centre, mean := sum/n, sum/float64(len(pairs))
	margin := z * math.Sqrt((squares/n-centre*centre)/n)
	return mean, min(max(centre-margin, -1), mean), max(min(centre+margin, 1), mean)
}

// ChanceOfDrop returns the chance that the second side would pass this seldom if nothing had changed. The
// test is exact, and stratified by case: within each case, the passes could have fallen on either side.
func ChanceOfDrop(pairs []Pair) float64 {
	const negligible = 1e-18
	// chances[i] is the chance that the second side has least+i passes.
	chances, least, seen := []float64{1}, 0, 0
	for _, pair := range pairs {
		fewest, own := hypergeometric(pair)
		sums := make([]float64, len(chances)+len(own)-1)
		for i, a := range chances {
			for j, b := range own {
				sums[i+j] += a * b
			}
		}
		start := slices.IndexFunc(sums, func(p float64) bool { return p > negligible })
		for sums[len(sums)-1] <= negligible {
			sums = sums[:len(sums)-1]
		}
		chances, least, seen = sums[start:], least+fewest+start, seen+pair.Second.Passed
	}
	total := 0.0
	for _, p := range chances[:min(max(seen-least+1, 0), len(chances))] {
		total += p
	}
	return min(total, 1)
}

// CanShowDrop reports whether it would be significant if the second side had passed nothing.
func CanShowDrop(pairs []Pair) bool {
	chance := 1.0
	for _, pair := range pairs {
		pair.Second.Passed = 0
		_, chances := hypergeometric(pair)
		chance *= chances[0]
	}
	return chance <= Alpha
}

// hypergeometric returns the fewest of a pair's passes that the second side can have, and the chance of each number from there.
func hypergeometric(pair Pair) (fewest int, chances []float64) {
	passes, first, second := pair.First.Passed+pair.Second.Passed, pair.First.Trials, pair.Second.Trials
	fewest = max(passes-first, 0)
	for x := fewest; x <= min(passes, second); x++ {
		chances = append(chances, math.Exp(logChoose(second, x)+logChoose(first, passes-x)-logChoose(first+second, passes)))
	}
	return fewest, chances
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		log, _ := math.Lgamma(float64(n + 1))
		return log
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

// Significant says which of several tests' chances stand, by Holm's method, so that all together raise a false alarm at most [Alpha] of the time.
func Significant(chances []float64) []bool {
	bar := -1.0
	for i, chance := range slices.Sorted(slices.Values(chances)) {
		if chance > Alpha/float64(len(chances)-i) {
			break
		}
		bar = chance
	}
	stands := make([]bool, len(chances))
	for i, chance := range chances {
		stands[i] = chance <= bar
	}
	return stands
}
