package suite

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxShards is far more than a CI service runs at once.
const maxShards = 10_000

// Shard is one of Count shares of a suite's cases. Index counts from 1. The zero value is the whole suite.
type Shard struct{ Index, Count int }

// ParseShard reads "I/N".
func ParseShard(text string) (Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, _ := strconv.Atoi(strings.TrimSpace(before))
	count, _ := strconv.Atoi(strings.TrimSpace(after))
	if index < 1 || index > count || count > maxShards {
		return Shard{}, fmt.Errorf("expected I/N, with I from 1 to N and N up to %d, as in 2/5; found %q", maxShards, text)
	}
	return Shard{index, count}, nil
}

func (s Shard) String() string {
	if s.Count == 0 {
		return "the whole suite"
	}
	return fmt.Sprintf("shard %d/%d", s.Index, s.Count)
}

// deal gives the cases to the shards in turn, in an order that only their ids decide. Each job goes on where the last one stopped.
func (s *Suite) deal() {
	dealt := 0
	for _, job := range s.Jobs {
		type place struct {
			key   string
			index int
		}
		order := make([]place, len(job.cases))
		for i, row := range job.cases {
			order[i] = place{digest(row.id), i}
		}
		slices.SortFunc(order, func(a, b place) int { return cmp.Compare(a.key, b.key) })
		job.elsewhere = make([]bool, len(order))
		for _, next := range order {
			job.elsewhere[next.index] = dealt%s.Shard.Count != s.Shard.Index-1
			dealt++
		}
	}
}
