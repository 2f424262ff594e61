package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/verify"
)

// TestWorkers runs agentbatch-temporal against Temporal's own server. Each script has one to itself.
func TestWorkers(t *testing.T) {
	servers := os.Getenv("AGENTBATCH_TEST_SERVERS")
	if servers == "" {
		t.Skip("set AGENTBATCH_TEST_SERVERS to the directory that has temporal and rclone")
	}
	built := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", built, "../agentbatch-temporal").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	runScripts(t, "workers", commands{
		"remote": exitsOf("agentbatch-temporal"), "temporal": startTemporal, "bucket": startBucket, "worker": startWorker, "logins": logIn,
		"signal": sendSignal, "until": until,
	}, built, servers)
}

// daemon starts a program with a home of its own, and the files NAME.log and NAME.pid. It is killed when the script ends.
func daemon(ts *testscript.TestScript, name string, argv ...string) {
	home := filepath.Join(ts.Getenv("WORK"), "machines", name)
	ts.Check(os.MkdirAll(home, 0o700))
	log, err := os.Create(filepath.Join(ts.Getenv("WORK"), name+".log"))
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command("env", argv...) //nolint:noctx // it outlives the command
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = home, log, log, []string{"HOME=" + home, "TMPDIR=" + home}
	for _, name := range []string{"PATH", "WORK", "AGENTBATCH_STORE", "TEMPORAL_ADDRESS", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	go cmd.Wait() //nolint:errcheck // only to reap it
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		if content, _ := os.ReadFile(log.Name()); len(content) > 0 {
			ts.Logf("%s:\n%s", name, content[max(len(content)-4000, 0):])
		}
	})
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("WORK"), name+".pid"), []byte(strconv.Itoa(cmd.Process.Pid)), 0o600))
}

func awaitLog(ts *testscript.TestScript, name, text string) {
	eventually(ts, name, time.Minute, func() bool {
		return strings.Contains(ts.ReadFile(filepath.Join(ts.Getenv("WORK"), name+".log")), text)
	})
}

func freeAddress(ts *testscript.TestScript) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0") //nolint:noctx // it does not wait
	ts.Check(err)
	ts.Check(listener.Close())
	return listener.Addr().String()
}

// temporal starts the server, or starts it again with all that it had. The store is $WORK/store until bucket says otherwise.
func startTemporal(ts *testscript.TestScript, _ bool, _ []string) {
	if ts.Getenv("TEMPORAL_ADDRESS") == "" {
		ts.Setenv("TEMPORAL_ADDRESS", freeAddress(ts))
		ts.Setenv("AGENTBATCH_STORE", filepath.Join(ts.Getenv("WORK"), "store"))
	}
	host, port, _ := net.SplitHostPort(ts.Getenv("TEMPORAL_ADDRESS"))
	daemon(ts, "temporal", "temporal", "server", "start-dev", "--headless", "--log-level=never", "--ip", host, "--port", port,
		"--db-filename=db", "--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=OFF")
	awaitLog(ts, "temporal", "Server:")
}

// bucket starts an S3 server, and makes it the store.
func startBucket(ts *testscript.TestScript, _ bool, _ []string) {
	address, dir := freeAddress(ts), filepath.Join(ts.Getenv("WORK"), "s3")
	ts.Check(os.MkdirAll(filepath.Join(dir, "bucket"), 0o700))
	ts.Setenv("AWS_ACCESS_KEY_ID", "dummy")
	ts.Setenv("AWS_SECRET_ACCESS_KEY", "dummy-key")
	ts.Setenv("AGENTBATCH_STORE", fmt.Sprintf("s3://bucket?endpoint=http://%s&region=us-east-1&use_path_style=true", address))
	daemon(ts, "bucket", "rclone", "serve", "s3", dir, "--addr", address, "--auth-key", "dummy,dummy-key")
	awaitLog(ts, "bucket", "Starting s3 server")
}

// worker NAME [VARIABLE=VALUE]... FLAG... starts one that cannot see $WORK/here, where the submitter's files are.
func startWorker(ts *testscript.TestScript, _ bool, args []string) {
	name, flags, argv := args[0], args[1:], []string{"WORKER=" + args[0]}
	for ; len(flags) > 0 && !strings.HasPrefix(flags[0], "-"); flags = flags[1:] {
		argv = append(argv, flags[0])
	}
	argv = append(argv, "unshare", "--mount", "--map-root-user", "sh", "-c", `mount -t tmpfs none "$WORK/here" && exec "$@"`, "sh",
		"agentbatch-temporal", "worker", "--name", name, "--pass-env=WORK,WORKER")
	daemon(ts, name, append(argv, flags...)...)
	awaitLog(ts, name, "ready")
}

// logins NAME installs the real CLIs, and logs that worker in to a model which says whether it was told to be brief.
func logIn(ts *testscript.TestScript, _ bool, args []string) {
	home := filepath.Join(ts.Getenv("WORK"), "machines", args[0])
	ts.Check(os.MkdirAll(home, 0o700))
	ts.Setenv("PATH", ts.Getenv("PATH")+":"+os.Getenv("AGENTBATCH_TEST_CLIS")+":"+os.Getenv("PATH"))
	machine, err := verify.NewMachine(home, ts.Getenv("PATH"), func(r *modelsim.Request) modelsim.Reply {
		return modelsim.Reply{Text: fmt.Sprint("Brief: ", strings.Contains(r.System, "Be brief"))}
	})
	ts.Check(err)
	ts.Defer(machine.Close)
	for _, profile := range verify.Profiles() {
		profile.LogIn(machine)
	}
	ts.Check(machine.Err)
}

// signal KILL|TERM|HUP FILE sends it to the process whose id is in the file.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(args[1])))
	ts.Check(err)
	ts.Check(syscall.Kill(pid, map[string]syscall.Signal{"KILL": syscall.SIGKILL, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP}[args[0]]))
}

// until COMMAND waits for a shell command to succeed.
func until(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", "-c", fmt.Sprintf("until %s; do sleep 0.2; done", args[0])))
}
