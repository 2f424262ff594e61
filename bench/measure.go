//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cost is what a command took, with all its descendants.
type cost struct {
	wall, cpu time.Duration
	// peak is in MB: the resident memory of the largest process, or under [lab.sampled] the proportional memory of them all.
	peak int
}

func (c cost) String() string { return fmt.Sprintf("%s, %d MB", seconds(c.wall), c.peak) }

func seconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.0f ms", 1000*d.Seconds())
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

// adoptOrphans lets us count the time of a process whose parent did not wait for it.
func adoptOrphans() { must(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) }

func childrensTime() time.Duration {
	var usage unix.Rusage
	must(unix.Getrusage(unix.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (l *lab) shell(line string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), "sh", "-c", line)
	cmd.Dir, cmd.Env = l.dir, l.env
	return cmd
}

// run runs a line of the shell, which must succeed.
func (l *lab) run(line string) cost {
	cmd := l.shell(line)
	log, err := os.Create(filepath.Join(l.dir, "log"))
	must(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	before, began := childrensTime(), time.Now()
	if err := cmd.Run(); err != nil {
		output, _ := os.ReadFile(log.Name())
		must(fmt.Errorf("%s: %w\n%s", line, err, output[max(len(output)-2000, 0):]))
	}
	wall := time.Since(began)
	for err := error(nil); err == nil || err == unix.EINTR; { //nolint:errorlint // an errno
		_, err = unix.Wait4(-1, nil, 0, nil)
	}
	return cost{wall: wall, cpu: childrensTime() - before}
}

// sized also measures memory. GNU time does that, because a child of ours would begin with our own.
func (l *lab) sized(line string) cost {
	c := l.run("exec time -f %M -o peak " + line)
	text, _ := os.ReadFile(filepath.Join(l.dir, "peak"))
	kilobytes, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	must(err)
	c.peak = kilobytes >> 10
	return c
}

// medians runs the lines in turn, so that a busy machine treats them alike.
func (l *lab) medians(times int, lines ...string) []cost {
	all := make([][]cost, len(lines))
	for range times {
		for i, line := range lines {
			all[i] = append(all[i], l.run(line))
		}
	}
	var middle []cost
	for _, costs := range all {
		slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		middle = append(middle, costs[times/2])
	}
	return middle
}

// sampled runs a line, and looks at the memory of all its processes every second.
func (l *lab) sampled(line string) cost {
	done, peak := make(chan struct{}), make(chan int)
	go func() {
		most := 0
		for {
			select {
			case <-done:
				peak <- most >> 10
				return
			case <-time.After(time.Second):
				most = max(most, kilobytesBelow("self"))
			}
		}
	}()
	c := l.run(line)
	close(done)
	c.peak = <-peak
	return c
}

var proportional = regexp.MustCompile(`(?m)^Pss:\s*(\d+)`)

func kilobytesBelow(pid string) (sum int) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			sizes, _ := os.ReadFile("/proc/" + child + "/smaps_rollup")
			if match := proportional.FindSubmatch(sizes); match != nil {
				own, _ := strconv.Atoi(string(match[1]))
				sum += own + kilobytesBelow(child)
			}
		}
	}
	return sum
}
