//go:build linux

package main

import (
	"fmt"
	"os"
	"time"
)

// start leaves a line of the shell running, until stop is called.
func (l *lab) start(line string) (stop func()) {
	cmd := l.shell("exec " + line)
	must(cmd.Start())
	return func() {
		must(cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait()
	}
}

// timed is for a line beside those that [lab.start] has left running, which [lab.run] would wait for.
func (l *lab) timed(line string) time.Duration {
	began := time.Now()
	if output, err := l.shell(line).CombinedOutput(); err != nil {
		must(fmt.Errorf("%s: %w\n%s", line, err, output))
	}
	return time.Since(began)
}

func workers(l *lab) {
	const trials, slots, run = 160, 4, "agentbatch-temporal run suite.yaml --out $(mktemp -d -p .)"
	l.env = append(l.env, "AGENTBATCH_STORE=store")
	defer l.start("temporal server start-dev --headless")()
	l.timed("until temporal operator namespace describe --namespace default; do sleep 0.2; done")
	l.write("suite.yaml", fmt.Sprintf("concurrency: 64\nproviders: {command: {command: [sleep, '2']}}\njobs: [{id: job, provider: command, prompt: x, repeat: %d}]", trials))

	var walls []time.Duration
	for n := 1; n <= 4; n++ {
		defer l.start(fmt.Sprintf("agentbatch-temporal worker --provider command,echo --allow-command 'sleep 2' --concurrency %d 2> worker%d", slots, n))()
		l.timed(fmt.Sprintf("until grep -q ready worker%d; do sleep 0.1; done", n))
		if n == 1 || n == 4 {
			walls = append(walls, l.timed(run))
		}
	}
	sooner := ratio(walls[0], walls[1])
	row(fmt.Sprintf("%d trials of 2 s on 4 workers, of %d slots each", trials, slots), seconds(walls[1]), fmt.Sprintf("1 worker %s: %.2fx sooner", seconds(walls[0]), sooner), "3.5x", sooner >= 3.5)

	l.cases(5000)
	l.write("suite.yaml", echoSuite)
	wall := l.timed(run)
	fmt.Printf("| 5,000 `echo` trials on those workers | %s: %.0f a second | | | |\n", seconds(wall), 5000/wall.Seconds())
}
