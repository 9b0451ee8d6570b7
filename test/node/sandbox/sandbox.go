//go:build linux

// Package sandbox gives a test binary a machine of its own, on which a kubelet
// can do as it pleases: private network, mount, PID, IPC, UTS and cgroup
// namespaces, with no way out to any network.
//
// The binary runs three times over. The first process watches the host, the
// second is the sandbox's init, and the third runs the tests. When init exits,
// for whatever reason, the kernel ends every container and drops every mount.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

// The sandbox's identity on its own network.
const (
	Hostname = "node"
	Address  = "10.200.0.1"
	// SecondAddress is for connections that must not share ports with the rest.
	SecondAddress = "10.200.0.2"
)

const (
	stageEnv  = "SERVICEPODS_SANDBOX_STAGE"
	cgroupEnv = "SERVICEPODS_SANDBOX_CGROUP"
)

// Run calls prepare on the host, where there is a network, and then inside in
// the sandbox. The two share the environment and os.TempDir, which is kept
// after a failure. Run also fails if the host is not as it was.
func Run(prepare, inside func(context.Context) error) error {
	// Pdeathsig follows the thread that started the child.
	runtime.LockOSThread()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch os.Getenv(stageEnv) {
	case "init":
		return runInit()
	case "inside":
		if err := delegateCgroups(); err != nil {
			return err
		}
		return inside(ctx)
	default:
		return runHost(ctx, prepare)
	}
}

// ErrFailed is what inside returns when it has already said what went wrong.
var ErrFailed = errors.New("failed")

func runHost(ctx context.Context, prepare func(context.Context) error) error {
	if os.Geteuid() != 0 {
		return errors.New("a real node needs root")
	}
	dir, err := os.MkdirTemp("", "servicepods-node-")
	if err != nil {
		return err
	}
	if err := errors.Join(os.Setenv("TMPDIR", dir), prepare(ctx)); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	before, err := observeHost(ctx)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	runErr := runSandbox(ctx, filepath.Base(dir))
	if err := errors.Join(runErr, before.unchanged(context.WithoutCancel(ctx))); err != nil {
		return fmt.Errorf("%w\nthe logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

func runSandbox(ctx context.Context, cgroup string) error {
	groups, err := cgroupsNamed(cgroup)
	if err != nil {
		return err
	}
	if err = groups.create(); err == nil {
		cmd := stage(ctx, "init", syscall.CLONE_NEWNET|syscall.CLONE_NEWNS|syscall.CLONE_NEWPID|syscall.CLONE_NEWIPC|syscall.CLONE_NEWUTS)
		cmd.Env = append(cmd.Env, cgroupEnv+"="+cgroup)
		err = cmd.Run()
	}
	return errors.Join(err, groups.remove())
}

func stage(ctx context.Context, name string, namespaces uintptr) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageEnv+"="+name)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	return cmd
}

func runInit() error {
	if os.Getpid() != 1 {
		return errors.New(stageEnv + " is set outside the sandbox: unset it")
	}
	groups, err := cgroupsNamed(os.Getenv(cgroupEnv))
	if err != nil {
		return err
	}
	for _, step := range []func() error{isolateMounts, groups.enter, isolateNetwork} {
		if err := step(); err != nil {
			return err
		}
	}
	// A cgroup namespace is rooted where its first process is, so it comes after enter.
	tests := stage(context.Background(), "inside", syscall.CLONE_NEWCGROUP)
	if err := tests.Start(); err != nil {
		return err
	}
	// containerd's shims are daemons, which makes them init's to reap.
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return fmt.Errorf("waiting for the tests: %w", err)
		case pid == tests.Process.Pid && status.ExitStatus() == 0:
			return nil
		case pid == tests.Process.Pid:
			return ErrFailed
		}
	}
}
