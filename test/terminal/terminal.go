// Package terminal is what the demos' tours are written with. It runs commands
// as someone at a keyboard would, shows them, and checks what they print.
package terminal

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"servicepods.io/servicepods/test/cluster"
)

// Terminal runs commands against one cluster. After the first wrong result it does nothing more.
type Terminal struct {
	// Dir is the commands' working directory.
	Dir string
	// Env is what the commands get beyond the cluster's own environment.
	Env []string

	cluster *cluster.Cluster
	screen  io.Writer
	err     error
}

// New returns a terminal in the cluster's folder. programs has paths, by the name that each gets on PATH.
func New(c *cluster.Cluster, screen io.Writer, programs map[string]string) (*Terminal, error) {
	t := &Terminal{Dir: c.Dir, cluster: c, screen: screen}
	if err := os.Mkdir(t.Bin(), 0o755); err != nil {
		return nil, err
	}
	for name, path := range programs {
		if err := os.Symlink(path, filepath.Join(t.Bin(), name)); err != nil {
			return nil, err
		}
	}
	t.Env = []string{"PATH=" + t.Bin() + ":" + os.Getenv("PATH"), "KUBECONFIG=" + c.Kubeconfig}
	return t, nil
}

// Bin returns the folder that holds the programs.
func (t *Terminal) Bin() string { return filepath.Join(t.cluster.Dir, "bin") }

// Err returns the first wrong result.
func (t *Terminal) Err() error { return t.err }

// An Expectation says what is wrong with a command's output, if anything.
type Expectation func(output string) error

// Has expects a match of pattern, in which ^ and $ are the ends of a line.
func Has(pattern string) Expectation {
	return func(output string) error {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
			return fmt.Errorf("the output should match %q", pattern)
		}
		return nil
	}
}

// Lacks is the opposite of Has.
func Lacks(pattern string) Expectation {
	return func(output string) error {
		if Has(pattern)(output) == nil {
			return fmt.Errorf("the output should not match %q", pattern)
		}
		return nil
	}
}

// Heading opens a part of the tour.
func (t *Terminal) Heading(text string) { t.print("\n== " + text + "\n") }

// Note explains what comes next.
func (t *Terminal) Note(lines ...string) {
	t.print("\n")
	for _, line := range lines {
		t.print("# " + line + "\n")
	}
}

// Run shows a shell command and its output.
func (t *Terminal) Run(ctx context.Context, command string, expected ...Expectation) {
	t.show(command, func() (string, error) { return t.try(ctx, command, expected) })
}

// Watch is Run for a command that only reads: it is repeated until the cluster
// has caught up, and the last output is shown.
func (t *Terminal) Watch(ctx context.Context, command string, expected ...Expectation) {
	t.show(command, func() (string, error) { return t.repeat(ctx, command, expected) })
}

// Await is Watch for what the reader need not see. It shows nothing unless it fails.
func (t *Terminal) Await(ctx context.Context, command string, expected ...Expectation) {
	if t.err != nil {
		return
	}
	if output, err := t.repeat(ctx, command, expected); err != nil {
		t.show(command, func() (string, error) { return output, err })
	}
}

// Logged shows the controller's latest log line that has all of parts.
func (t *Terminal) Logged(ctx context.Context, controller *cluster.Controller, parts ...string) {
	if t.err != nil {
		return
	}
	if t.err = controller.AwaitLog(ctx, parts...); t.err == nil {
		lines := controller.LogLines(parts...)
		t.print("\nservicepods logged: " + lines[len(lines)-1])
	}
}

func (t *Terminal) print(text string) {
	if t.err == nil {
		fmt.Fprint(t.screen, text)
	}
}

func (t *Terminal) show(command string, run func() (string, error)) {
	if t.err != nil {
		return
	}
	t.print("\n$ " + command + "\n")
	output, err := run()
	t.print(output)
	if err != nil {
		t.err = fmt.Errorf("%s: %w", command, err)
	}
}

func (t *Terminal) repeat(ctx context.Context, command string, expected []Expectation) (output string, err error) {
	err = cluster.Await(ctx, "the right result", func(ctx context.Context) error {
		latest, err := t.try(ctx, command, expected)
		if err == nil || ctx.Err() == nil { // a command that the deadline cut short has printed nothing
			output = latest
		}
		return err
	})
	return output, err
}

func (t *Terminal) try(ctx context.Context, command string, expected []Expectation) (string, error) {
	// With exec, the end of ctx stops the program itself, and not only its shell.
	cmd := t.cluster.Command(ctx, "/bin/sh", "-c", "exec "+command)
	cmd.Dir, cmd.Env = t.Dir, append(cmd.Env, t.Env...)
	output, err := cmd.CombinedOutput()
	for _, expect := range expected {
		err = cmp.Or(err, expect(string(output)))
	}
	return string(output), err
}

// Stage announces a step of setting up, and done says how long it took.
func Stage(screen io.Writer, what string) (done func()) {
	start := time.Now()
	fmt.Fprintln(screen, what+"...")
	return func() { fmt.Fprintf(screen, "  done in %s\n", time.Since(start).Round(100*time.Millisecond)) }
}
