//go:build node

// Command demo-node shows servicepods at work on the real node of the tests, and
// fails if any result is not the one it should be. It needs Linux and root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"servicepods.io/servicepods/test/node"
	"servicepods.io/servicepods/test/node/sandbox"
)

func main() {
	var demo node.Demo
	flag.BoolVar(&demo.Keep, "keep", false, "open a shell on the node after the tour")
	flag.StringVar(&demo.Command, "command", "", "run this in bash on the node, and exit with its status; only with -keep does the tour come first")
	flag.BoolVar(&demo.Bare, "bare", false, "install nothing and give no tour: run -command, or else open the shell")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "demo-node: unexpected argument %q: give a command with -command\n", flag.Arg(0))
		os.Exit(2)
	}
	err := demo.Run()
	if status, ok := errors.AsType[sandbox.ExitStatus](err); ok {
		os.Exit(int(status))
	}
	if err == nil {
		return
	}
	if !errors.Is(err, sandbox.ErrFailed) {
		fmt.Fprintln(os.Stderr, "\ndemo-node:", err)
	}
	if errors.Is(err, sandbox.ErrInterrupted) {
		os.Exit(130)
	}
	os.Exit(1)
}
