package terminal

import (
	"strings"
	"testing"
)

func TestWrongResultEndsTheTour(t *testing.T) {
	var screen strings.Builder
	term := &Terminal{screen: &screen}
	term.show("first", func() (string, error) { return "web\n", Lacks(`^web$`)("web\n") })
	term.Heading("Next")
	term.show("second", func() (string, error) {
		t.Error("a command ran after a wrong result")
		return "", nil
	})
	if err := term.Err(); err == nil || !strings.Contains(err.Error(), "first: the output should not match") {
		t.Errorf("got %v, want an error that names the command and the expectation", err)
	}
	if want := "\n$ first\nweb\n"; screen.String() != want {
		t.Errorf("the screen has %q, want %q", &screen, want)
	}
}
