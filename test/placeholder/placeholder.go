// Package placeholder runs the real binary's placeholder on loopback, with no
// cluster. Its tests are those that need a real client or a real process.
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
	dir := t.TempDir()
	binary, err := toolchain.Product(t.Context(), dir)
	must(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())

	p := &Placeholder{Address: free.Addr().String(), t: t, file: filepath.Join(dir, "diagnosis")}
	host, port, _ := strings.Cut(p.Address, ":")
	p.cmd = exec.CommandContext(t.Context(), binary, "placeholder", "--service="+service, "--bind-host="+host, "--port="+port)
	p.cmd.Env = []string{"SERVICEPODS_DIAGNOSIS_FILE=" + p.file}
	p.cmd.Stderr = t.Output()
	must(t, p.cmd.Start())
	p.PID, p.wait = p.cmd.Process.Pid, sync.OnceValue(p.cmd.Wait)
	t.Cleanup(func() { _ = p.wait() }) // The test's context has killed it.
	kit.Eventually(t, "the placeholder to listen", func() error { return Probe(p.Address) })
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
