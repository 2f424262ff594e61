package scheduler

import (
	"iter"
	"slices"
	"time"
)

// StartGap keeps a CLI's processes from starting so close together that they collide on its files.
const StartGap = 150 * time.Millisecond

// Route is a way for a queue's trials to run: in some place, on some account. On one machine, a queue has one.
type Route struct {
	// Place names a set of workers. It is empty for this machine.
	Place   string
	Account int
	// Pools are the place's own.
	Pools []int
	// Suspect says that its login was refused, and that nothing has been answered since.
	Suspect, Down bool
	// Errors counts those in a row that no other route has had. They hold it back until NotBefore.
	Errors    int
	NotBefore time.Time
}

// Demand is what a queue's trials need of a place.
type Demand struct {
	// Arm is one of the suite's that they belong to.
	Arm     int
	Account string
	// CLI, unless empty, names a program whose processes race. Fresh has their starts kept apart here.
	CLI   string
	Fresh bool
}

// AddRoute lets a queue's trials run in a place. login, unless empty, tells the account there from those elsewhere.
func (s *Scheduler) AddRoute(queue int, place, login string) {
	demand := s.Queues[queue].Demand
	if login != "" && demand.Account != "" {
		demand.Account += "@" + login
	}
	route := Route{Place: place, Account: s.AccountOf(demand.Account)}
	if place != "" {
		route.Pools = append(route.Pools, s.poolOf(Pool{Name: place, Closed: true}))
	}
	if demand.CLI != "" {
		route.Pools = append(route.Pools, s.poolOf(Pool{Name: place + " " + demand.CLI, Races: true, Cold: true}))
	}
	if demand.CLI != "" && demand.Fresh {
		route.Pools = append(route.Pools, s.poolOf(Pool{Name: place + " starts " + demand.CLI, Races: true, Gap: StartGap}))
	}
	s.Queues[queue].Routes = append(s.Queues[queue].Routes, route)
}

// SetRoom says how many trials a place can hold. That may be none.
func (s *Scheduler) SetRoom(place string, trials int) {
	pool := &s.Pools[s.poolOf(Pool{Name: place})]
	pool.Limit, pool.Closed = trials, trials == 0
}

func (s *Scheduler) poolOf(initial Pool) int {
	if i := slices.IndexFunc(s.Pools, func(pool Pool) bool { return pool.Name == initial.Name }); i >= 0 {
		return i
	}
	s.Pools = append(s.Pools, initial)
	return len(s.Pools) - 1
}

// AccountOf returns the place of an account in Accounts, to which it is added if need be.
func (s *Scheduler) AccountOf(name string) int {
	if i := slices.IndexFunc(s.Accounts, func(account Account) bool { return account.Name == name }); i >= 0 {
		return i
	}
	s.Accounts = append(s.Accounts, Account{Name: name})
	return len(s.Accounts) - 1
}

// RouteOf returns the route that a trial was last admitted to.
func (s *Scheduler) RouteOf(trial Trial) *Route { return &s.Queues[trial.Queue].Routes[trial.Route] }

func (s *Scheduler) accountOf(trial Trial) *Account { return &s.Accounts[s.RouteOf(trial).Account] }

// poolsOf yields all that a trial draws on.
func (s *Scheduler) poolsOf(trial Trial) iter.Seq[*Pool] {
	return func(yield func(*Pool) bool) {
		for _, places := range [...][]int{s.Queues[trial.Queue].Pools, s.RouteOf(trial).Pools} {
			for _, i := range places {
				if !yield(&s.Pools[i]) {
					return
				}
			}
		}
	}
}

func (s *Scheduler) haveRoom(pools []int, now time.Time) bool {
	return !slices.ContainsFunc(pools, func(i int) bool { return !s.Pools[i].admits(now) })
}

// freeRoute returns one of the queue's that admits a trial. They take turns.
func (s *Scheduler) freeRoute(queue *Queue, now time.Time) (index int, found bool) {
	for passed := range queue.Routes {
		index = (queue.Turn + passed) % len(queue.Routes)
		if route := queue.Routes[index]; !route.Down && !now.Before(route.NotBefore) && s.Accounts[route.Account].admits(now) && s.haveRoom(route.Pools, now) {
			return index, s.haveRoom(queue.Pools, now)
		}
	}
	return 0, false
}

func (s *Scheduler) isOpen(route Route) bool {
	return !route.Down && !slices.ContainsFunc(route.Pools, func(i int) bool { return s.Pools[i].Closed })
}

// hasOtherAccount reports whether the queue's trials could run on another one by some time.
func (s *Scheduler) hasOtherAccount(queue *Queue, account int, by time.Time) bool {
	return slices.ContainsFunc(queue.Routes, func(route Route) bool {
		return route.Account != account && s.isOpen(route) && !s.Accounts[route.Account].PausedUntil.After(by)
	})
}

// longestRest is how seldom a place that keeps failing is tried.
const longestRest = 30 * time.Minute

// blamesPlace reports whether an error may be the fault of where the trial ran, and then rests that place, so that it does not use up the trials.
func (s *Scheduler) blamesPlace(now time.Time, trial Trial) bool {
	routes, erring := s.Queues[trial.Queue].Routes, &s.Arms[trial.Arm].Erring
	if !slices.Contains(*erring, trial.Route) {
		*erring = append(*erring, trial.Route)
	}
	for i, other := range routes {
		if route := &routes[trial.Route]; s.isOpen(other) && !slices.Contains(*erring, i) {
			route.Errors, route.NotBefore = route.Errors+1, now.Add(s.backoff(route.Errors, longestRest))
			return true
		}
	}
	return false
}

func (s *Scheduler) clearPlace(trial Trial) {
	route, arm := s.RouteOf(trial), &s.Arms[trial.Arm]
	route.Errors, route.NotBefore = 0, time.Time{}
	arm.Erring = slices.DeleteFunc(arm.Erring, func(i int) bool { return i == trial.Route })
}

// leastPatience is for a worker to be started again.
const leastPatience = 5 * time.Minute

// survey notes the queues that have work and no place for it, and gives one up after its max_wait.
func (s *Scheduler) survey(now time.Time) {
	for i := range s.Queues {
		queue := &s.Queues[i]
		if slices.ContainsFunc(queue.Routes, s.isOpen) || !queue.hasWork(s.Settled) {
			queue.UnservedSince = time.Time{}
			continue
		}
		stranded := Trial{Queue: i, Arm: queue.Demand.Arm}
		if queue.UnservedSince.IsZero() {
			s.act(Warn, stranded, Reason{Message: "no worker serves it now, so its trials wait"})
		}
		if queue.UnservedSince = orNow(queue.UnservedSince, now); now.Sub(queue.UnservedSince) >= max(s.Arms[stranded.Arm].MaxWait, leastPatience) {
			s.shutDown(stranded, "no worker has served it within max_wait")
		}
	}
}
