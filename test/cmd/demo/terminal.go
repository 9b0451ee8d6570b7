package main

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"servicepods.io/servicepods/test/cluster"
)

// terminal runs commands as someone at a keyboard would, and shows them. After
// the first wrong result it does nothing more.
type terminal struct {
	cluster    *cluster.Cluster
	controller *cluster.Controller
	programs   map[string]string // paths by name
	err        error
}

// An expectation says what is wrong with a command's output, if anything.
type expectation func(output string) error

func has(pattern string) expectation {
	return func(output string) error {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
			return fmt.Errorf("the output should match %q", pattern)
		}
		return nil
	}
}

func lacks(pattern string) expectation {
	return func(output string) error {
		if has(pattern)(output) == nil {
			return fmt.Errorf("the output should not match %q", pattern)
		}
		return nil
	}
}

func (t *terminal) heading(text string) {
	if t.err == nil {
		fmt.Printf("\n== %s\n", text)
	}
}

func (t *terminal) note(text string) {
	if t.err == nil {
		fmt.Printf("\n# %s\n", text)
	}
}

// run shows a command and its output.
func (t *terminal) run(ctx context.Context, command string, expected ...expectation) {
	t.show(command, func() (string, error) { return t.try(ctx, command, expected) })
}

// watch is run for a command that only reads: it is repeated until the cluster
// has caught up, and the last output is shown.
func (t *terminal) watch(ctx context.Context, command string, expected ...expectation) {
	t.show(command, func() (output string, err error) {
		err = cluster.Await(ctx, "the right result", func(ctx context.Context) (err error) {
			output, err = t.try(ctx, command, expected)
			return err
		})
		return output, err
	})
}

func (t *terminal) show(command string, run func() (string, error)) {
	if t.err != nil {
		return
	}
	fmt.Printf("\n$ %s\n", command)
	output, err := run()
	fmt.Print(output)
	if err != nil {
		t.err = fmt.Errorf("%s: %w", command, err)
	}
}

func (t *terminal) try(ctx context.Context, command string, expected []expectation) (string, error) {
	words := strings.Fields(command)
	cmd := t.cluster.Command(ctx, cmp.Or(t.programs[words[0]], words[0]), words[1:]...)
	cmd.Dir = t.cluster.Dir
	output, err := cmd.CombinedOutput()
	for _, expect := range expected {
		err = cmp.Or(err, expect(string(output)))
	}
	return string(output), err
}

// logged shows the controller's latest log line that has all of parts.
func (t *terminal) logged(ctx context.Context, parts ...string) {
	if t.err != nil {
		return
	}
	if t.err = t.controller.AwaitLog(ctx, parts...); t.err == nil {
		lines := t.controller.LogLines(parts...)
		fmt.Print("\nservicepods logged: ", lines[len(lines)-1])
	}
}
