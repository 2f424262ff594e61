package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// checkShards makes sure that the views are all the shards of one run, and puts them in order.
func checkShards(views []*View) error {
	for _, view := range views {
		switch {
		case view.Run.Shard == nil:
			return fmt.Errorf("%s is not a shard: it was run without --shard", view.Dir)
		case view.Run.EndedAt == nil:
			return fmt.Errorf("%s has not ended; wait for it, or go on with it with run --resume", view.Dir)
		}
		if difference := differenceOf(views[0], view); difference != "" {
			return fmt.Errorf("%s and %s are not shards of the same run: %s", views[0].Dir, view.Dir, difference)
		}
	}
	slices.SortStableFunc(views, func(a, b *View) int { return a.Run.Shard.Index - b.Run.Shard.Index })
	var faults []error
	var missing []string
	count := views[0].Run.Shard.Count
	for index := 1; index <= count; index++ {
		first := slices.IndexFunc(views, func(view *View) bool { return view.Run.Shard.Index == index })
		if first < 0 {
			missing = append(missing, strconv.Itoa(index)+"/"+strconv.Itoa(count))
		} else if first+1 < len(views) && views[first+1].Run.Shard.Index == index {
			faults = append(faults, fmt.Errorf("%s and %s are both shard %d/%d", views[first].Dir, views[first+1].Dir, index, count))
		}
	}
	if len(missing) > 0 {
		faults = append(faults, fmt.Errorf("missing shards: %s", strings.Join(missing, ", ")))
	}
	return errors.Join(faults...)
}

// differenceOf names the most telling thing that two shards should agree on and do not.
func differenceOf(first, second *View) string {
	a, b := first.Run, second.Run
	if a.Suite != b.Suite {
		return fmt.Sprintf("their suites are %q and %q", a.Suite, b.Suite)
	} else if a.Shard.Count != b.Shard.Count {
		return fmt.Sprintf("one is of %d shards, and the other of %d", a.Shard.Count, b.Shard.Count)
	} else if input, differs := differingKey(a.Inputs, b.Inputs); differs {
		return "they differ in the input " + input
	}
	switch {
	case a.Baseline != b.Baseline:
		return "they have different baselines"
	case a.Shard.Of == b.Shard.Of && first.plan.Ordinals == second.plan.Ordinals && len(first.plan.Arms) == len(second.plan.Arms):
		return ""
	case string(first.plan.Scopes) != string(second.plan.Scopes):
		return "they were given different flags, among --job, --case, --tag, --limit, --provider, --repeat and --var"
	default:
		return "they differ in the content or the commit of a workspace, or in the files of a skill or a check"
	}
}

func differingKey(a, b map[string]string) (key string, found bool) {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))) {
		if a[key] != b[key] {
			return key, true
		}
	}
	return "", false
}
