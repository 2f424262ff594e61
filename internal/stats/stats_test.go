package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 5e-5 {
		t.Errorf("%s is %.6f, want %.4f", what, got, want)
	}
}

func TestKnownValues(t *testing.T) {
	near(t, "pass@2", Cases{{2, 5}: 1}.PassAt(2), 0.7)
	near(t, "pass^2", Cases{{2, 5}: 1}.PassHat(2), 0.1)
	near(t, "pass@2 without the case that has one trial", Cases{{2, 5}: 1, {0, 1}: 9}.PassAt(2), 0.7)

	// The last four are the examples in Newcombe (1998), Statistics in Medicine 17:857.
	for _, c := range [][4]float64{{10, 10, 0.6915, 1}, {81, 263, 0.2527, 0.3676}, {15, 148, 0.0578, 0.1617}, {0, 20, 0, 0.1684}, {1, 29, 0.0009, 0.1776}} {
		low, high := Cases{{1, 1}: int(c[0]), {0, 1}: int(c[1] - c[0])}.Interval()
		near(t, "low", low, c[2])
		near(t, "high", high, c[3])
	}
	low, _ := Cases{{50, 50}: 10}.Interval()
	near(t, "low, which repeats do not raise", low, 0.6915)

	// Fisher's lady tasting tea, and a sign test of 5 drops.
	near(t, "one case", ChanceOfDrop([]Pair{{Tally{3, 4}, Tally{1, 4}}}), 17.0/70)
	near(t, "five cases", ChanceOfDrop(slices.Repeat([]Pair{{Tally{1, 1}, Tally{0, 1}}}, 5)), 1.0/32)
	if got := fmt.Sprint(Significant([]float64{0.04, 0.01, 0.03, 0.005})); got != "[false true false true]" {
		t.Errorf("Holm's method gives %s", got)
	}
	if got := Percentile([]int64{10, 20, 30, 100}, 0.5); got != 25 {
		t.Errorf("the median is %d", got)
	}
}

func draw(random *rand.Rand, chance float64, trials int) Tally {
	tally := Tally{Trials: trials}
	for range trials {
		if random.Float64() < chance {
			tally.Passed++
		}
	}
	return tally
}

// reliability draws a case's own chance of passing, around a mean. With spread 1, a case always passes or never does.
func reliability(random *rand.Rand, mean, spread float64) float64 {
	return mean + spread*(float64(draw(random, mean, 1).Passed)-mean)
}

const runs = 1000

// coverage counts the runs in which the first rate, and the difference, are in their intervals.
func coverage(random *rand.Rand, cases, repeats int, first, second, spread float64) (covered [2]int) {
	for range runs {
		all, pairs := Cases{}, make([]Pair, cases)
		for i := range pairs {
			pairs[i] = Pair{draw(random, reliability(random, first, spread), repeats), draw(random, reliability(random, second, spread), repeats)}
			all[pairs[i].First]++
		}
		if low, high := all.Interval(); low <= first && first <= high {
			covered[0]++
		}
		if _, low, high := Difference(pairs); low <= second-first && second-first <= high {
			covered[1]++
		}
	}
	return covered
}

func TestIntervalsCoverTheTruth(t *testing.T) {
	random, lowest := rand.New(rand.NewPCG(1, 1)), [2]int{runs, runs}
	for _, cases := range []int{10, 30, 100} {
		for _, repeats := range []int{1, 5} {
			for _, setting := range [][3]float64{{0.05, 0.05, 1}, {0.5, 0.5, 0}, {0.5, 0.7, 1}, {0.5, 0.3, 0.5}, {0.95, 0.95, 0.5}, {0.95, 0.7, 1}, {0.99, 0.01, 0}} {
				covered := coverage(random, cases, repeats, setting[0], setting[1], setting[2])
				if lowest = [2]int{min(lowest[0], covered[0]), min(lowest[1], covered[1])}; min(covered[0], covered[1]) < runs*93/100 {
					t.Errorf("%d cases, %d repeats, %v: the rate and the difference are covered %v times in %d", cases, repeats, setting, covered, runs)
				}
			}
		}
	}
	t.Log("the lowest coverage of the rate and of the difference:", lowest)
}

func TestTheBaselineGateIsQuietAndCatchesADrop(t *testing.T) {
	const nights = 4000
	random := rand.New(rand.NewPCG(2, 2))
	red := func(tonight [4]float64) (share float64) {
		for range nights {
			var chances []float64
			for _, chance := range tonight {
				pairs := make([]Pair, 30)
				for i := range pairs {
					pairs[i] = Pair{draw(random, 0.95, 3), draw(random, chance, 3)}
				}
				chances = append(chances, ChanceOfDrop(pairs))
			}
			if slices.Contains(Significant(chances), true) {
				share += 1.0 / nights
			}
		}
		return share
	}
	unchanged, dropped := red([4]float64{0.95, 0.95, 0.95, 0.95}), red([4]float64{0.95, 0.95, 0.95, 0.7})
	if t.Logf("red on %.1f%% of unchanged nights, and on %.1f%% when one group drops", 100*unchanged, 100*dropped); unchanged > 0.05 || dropped < 0.9 {
		t.Fail()
	}
}
