// Package placeholder runs the real binary's placeholder and holder on loopback, with
// no cluster. Its tests are those that need a real client or a real process.
package placeholder

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// Placeholder is a running process.
type Placeholder struct {
	Address string
	PID     int

	t    testing.TB
	file string
	cmd  *exec.Cmd
	wait func() error
}

// Start stands in for a Service, given as NAMESPACE/NAME, until the test ends.
func Start(t testing.TB, service string) *Placeholder {
	t.Helper()
	address, file := freeAddress(t), filepath.Join(t.TempDir(), "diagnosis")
	host, port, _ := strings.Cut(address, ":")
	p := start(t, address, []string{"SERVICEPODS_DIAGNOSIS_FILE=" + file}, "placeholder", "--service="+service, "--bind-host="+host, "--port="+port)
	p.file = file
	return p
}

func freeAddress(t testing.TB) string {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	return free.Addr().String()
}

func start(t testing.TB, address string, env []string, args ...string) *Placeholder {
	t.Helper()
	binary, err := toolchain.Product(t.Context(), t.TempDir())
	must(t, err)

	p := &Placeholder{Address: address, t: t, cmd: exec.CommandContext(t.Context(), binary, args...)}
	p.cmd.Env = env
	p.cmd.Stderr = t.Output()
	must(t, p.cmd.Start())
	p.PID, p.wait = p.cmd.Process.Pid, sync.OnceValue(p.cmd.Wait)
	t.Cleanup(func() { _ = p.wait() }) // The test's context has killed it.
	kit.Eventually(t, "the "+args[0]+" to listen", func() error { return Probe(p.Address) })
	return p
}

// SetReason replaces the diagnosis file in one step, as the kubelet does.
func (p *Placeholder) SetReason(reason string) {
	p.t.Helper()
	must(p.t, os.WriteFile(p.file+".new", []byte(reason), 0o600))
	must(p.t, os.Rename(p.file+".new", p.file))
}

// Terminate sends SIGTERM, and returns a function that waits for a clean exit.
func (p *Placeholder) Terminate() (awaitExit func()) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	return func() {
		p.t.Helper()
		must(p.t, p.wait())
	}
}

// Kill ends the process at once, and frees its address.
func (p *Placeholder) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.wait()
}

// Probe connects and hangs up, as a TCP probe or a wait-for script does.
func Probe(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return fmt.Errorf("probing: %w", err)
	}
	return conn.Close()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
