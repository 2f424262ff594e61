//go:build linux

// Bench measures agentbatch beside its peers, on generated inputs, and prints a table.
// Start it with bench/run, which installs the peers and seals the agent CLIs off from the network.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

var works = []struct {
	name string
	run  func(*lab)
}{
	{"start", startUp},
	{"command", commands},
	{"echo", echoes},
	{"read", readers},
	{"limit", limited},
	{"workspace", workspaces},
	{"isolation", isolations},
	{"workers", workers},
	{"claude", claude.measure},
	{"codex", codex.measure},
	{"opencode", opencode.measure},
	{"gemini", gemini.measure},
	{"qwen", qwen.measure},
}

// lab is the directory that one work is measured in.
type lab struct {
	dir    string
	env    []string
	random *rand.Rand
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "admit" {
		os.Exit(admit())
	}
	log.SetFlags(0)
	seed := flag.Uint64("seed", rand.Uint64N(1e6), "the seed of the inputs")
	only := flag.String("only", "", "measure the works whose names match this `pattern`")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	must(err)
	adoptOrphans()

	fmt.Printf("%d cores of %s, seed %d\n\n| Work | agentbatch | Beside | Target | |\n|---|---|---|---|---|\n", runtime.NumCPU(), processor(), *seed)
	for _, work := range works {
		if wanted.MatchString(work.name) {
			dir, err := os.MkdirTemp("", "bench-")
			must(err)
			work.run(&lab{dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}, rand.New(rand.NewPCG(*seed, 0))})
			must(os.RemoveAll(dir))
		}
	}
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	return string(regexp.MustCompile(`(?s)^.*?model name\s*: ([^\n]*).*|.*`).ReplaceAll(info, []byte("$1")))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func row(work, ours, peer, target string, met bool) {
	fmt.Printf("| %s | %s | %s | %s | %s |\n", work, ours, peer, target, map[bool]string{true: "met", false: "**missed**"}[met])
}

func (l *lab) write(name, content string) {
	path := filepath.Join(l.dir, name)
	must(os.MkdirAll(filepath.Dir(path), 0o700))
	must(os.WriteFile(path, []byte(content), 0o600))
}

func (l *lab) words(n int) string {
	var text []byte
	for range n {
		for range 2 + l.random.IntN(8) {
			text = append(text, byte('a'+l.random.IntN(26)))
		}
		text = append(text, ' ')
	}
	return strings.TrimSpace(string(text))
}

// cases writes cases.csv, and its texts alone to texts.txt.
func (l *lab) cases(n int) {
	var table, texts strings.Builder
	table.WriteString("id,text\n")
	for id := range n {
		text := l.words(4 + l.random.IntN(8))
		fmt.Fprintf(&table, "%d,%s\n", id, text)
		fmt.Fprintln(&texts, text)
	}
	l.write("cases.csv", table.String())
	l.write("texts.txt", texts.String())
}
