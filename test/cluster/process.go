package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"servicepods.io/servicepods/test/toolchain"
)

// Process is a child that ends with its cluster, or with this process however
// that dies.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error // of Wait; set before exited is closed
}

// Run starts a long-running program with its output in a log file under Dir.
func (c *Cluster) Run(path string, args ...string) (*Process, error) {
	return c.run(nil, path, args)
}

func (c *Cluster) run(env []string, path string, args []string) (*Process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return nil, errors.New("the cluster has stopped")
	}
	log, err := os.CreateTemp(c.Dir, filepath.Base(path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.Dir, append(c.environment(), env...), log, log
	// In a group of its own it does not get the terminal's Ctrl-C, and is stopped in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dismiss, err := guard(cmd.Process.Pid)
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	p := &Process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		dismiss()
		close(p.exited)
	}()
	c.processes = append(c.processes, p)
	return p, nil
}

// guard starts a shell that kills a process group when its input closes
// unanswered, as it does when this process dies. Pdeathsig would serve on Linux
// alone, and reaches no grandchild.
func guard(group int) (dismiss func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", `read -r _ || kill -s KILL -- "-$0"`, strconv.Itoa(group))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		_, _ = fmt.Fprintln(input)
		_ = cmd.Wait()
	}, cmd.Start()
}

// Processes returns what is running, by the name of its program. Of several with
// one name it gives the last to start.
func (c *Cluster) Processes() map[toolchain.Program]*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	running := map[toolchain.Program]*Process{}
	for _, p := range c.processes {
		if p.Running() {
			running[toolchain.Program(filepath.Base(p.cmd.Path))] = p
		}
	}
	return running
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
}

// Stop sends SIGTERM and waits for the end. It is an error if the process had
// to be killed or did not exit with status 0.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Kill()
	}
	if p.err != nil {
		return fmt.Errorf("stopping %s: %w\n%s", filepath.Base(p.cmd.Path), p.err, Tail(p.Log(), 20))
	}
	return nil
}

// Log returns all that the process has written to standard output and error.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// crashReport is the start of what Go prints as a program crashes, which names the cause.
var crashReport = regexp.MustCompile(`(?m)^(fatal error|panic): (.*\n){1,60}`)

func (p *Process) lastWords() string {
	log := p.Log()
	return cmp.Or(crashReport.FindString(log), Tail(log, 20))
}

// LogLines returns the lines of the log that contain every one of parts.
func (p *Process) LogLines(parts ...string) []string {
	var lines []string
next:
	for line := range strings.Lines(p.Log()) {
		for _, part := range parts {
			if !strings.Contains(line, part) {
				continue next
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// AwaitLog waits for a line of the log that contains every one of parts.
func (p *Process) AwaitLog(ctx context.Context, parts ...string) error {
	return p.Await(ctx, fmt.Sprintf("a log line with %q", parts), func(context.Context) error {
		if len(p.LogLines(parts...)) == 0 {
			return errors.New("no such line")
		}
		return nil
	})
}

// Await is the package's Await, but gives up as soon as the process ends, and
// puts the end of its log in the error.
func (p *Process) Await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err := Await(ctx, what, func(ctx context.Context) error {
		running := p.Running()
		err := check(ctx)
		if !running {
			cancel(fmt.Errorf("%s ended with %s", filepath.Base(p.cmd.Path), p.cmd.ProcessState))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, Tail(p.Log(), 20))
	}
	return nil
}

// Tail returns the last n lines of text.
func Tail(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
