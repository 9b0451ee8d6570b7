//go:build linux

// Package sandbox gives a program a machine of its own, on which a kubelet
// can do as it pleases: private network, mount, PID, IPC, UTS and cgroup
// namespaces, with no way out to any network.
//
// The binary runs three times over. The first process watches the host, the
// second is the sandbox's init, and the third does the work. When init exits,
// for whatever reason, the kernel ends every container and drops every mount.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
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

// Job is what Run runs. Its two functions share the environment and os.TempDir,
// which is kept after a failure.
type Job struct {
	// Prepare runs first, on the host, where there is a network.
	Prepare func(context.Context) error
	// Inside runs in the sandbox, with the caller's standard input and output.
	Inside func(context.Context) error
	// CheckHost fails the run unless the host's mounts, interfaces and rules end as they
	// began. On a machine that someone is using meanwhile, they may well not.
	CheckHost bool
}

var (
	// ErrFailed is what Inside returns when it has already said what went wrong.
	ErrFailed = errors.New("failed")
	// ErrInterrupted is what Run returns after a signal, once it has cleaned up.
	ErrInterrupted = errors.New("interrupted; nothing is left running")
)

// ExitStatus is what Inside returns to have Run return it on the host. It is no
// failure of the sandbox, so nothing is kept.
type ExitStatus uint8

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", uint8(s)) }

// exitStatusFile carries an ExitStatus out, since a crash can end a stage with any status.
func exitStatusFile() string { return filepath.Join(os.TempDir(), "exit-status") }

// Run must be called by each of the three processes, and so early in main.
func Run(job Job) error {
	// Pdeathsig follows the thread that started the child.
	runtime.LockOSThread()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// So that "| head" cleans up too. With signal.Ignore, every child would ignore it as well.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	switch os.Getenv(stageEnv) {
	case "init":
		return runInit()
	case "inside":
		return runInside(ctx, job)
	default:
		return runHost(ctx, job)
	}
}

func runHost(ctx context.Context, job Job) error {
	if os.Geteuid() != 0 {
		return errors.New(`a real node needs root: put sudo env "PATH=$PATH" before the command`)
	}
	dir, err := os.MkdirTemp("", "servicepods-node-")
	if err != nil {
		return err
	}
	var before host
	if err = errors.Join(os.Setenv("TMPDIR", dir), job.Prepare(ctx)); err == nil && job.CheckHost {
		before, err = observeHost(ctx)
	}
	if interrupted(ctx, err) {
		err = ErrInterrupted
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}

	runErr, leftErr := runSandbox(ctx, filepath.Base(dir))
	if job.CheckHost {
		leftErr = errors.Join(leftErr, before.unchanged(context.WithoutCancel(ctx)))
	}
	if leftErr == nil && interrupted(ctx, runErr) {
		return cmp.Or(os.RemoveAll(dir), ErrInterrupted)
	}
	if err := errors.Join(runErr, leftErr); err != nil {
		return fmt.Errorf("%w\nthe logs are in %s", err, dir)
	}
	if status, _ := os.ReadFile(exitStatusFile()); len(status) == 1 {
		err = ExitStatus(status[0])
	}
	return cmp.Or(os.RemoveAll(dir), err)
}

func runInside(ctx context.Context, job Job) error {
	// A program that is started in here must not take itself for a stage.
	if err := errors.Join(os.Unsetenv(stageEnv), os.Unsetenv(cgroupEnv), delegateCgroups()); err != nil {
		return err
	}
	err := job.Inside(ctx)
	if status, ok := errors.AsType[ExitStatus](err); ok {
		return os.WriteFile(exitStatusFile(), []byte{byte(status)}, 0o600)
	}
	if err != nil && interrupted(ctx, err) {
		return ErrFailed // the host says that it was interrupted
	}
	return err
}

// interrupted reports whether a signal came. Ctrl-C reaches the children too, and
// the error of one that it ended can arrive a moment before ctx ends.
func interrupted(ctx context.Context, err error) bool {
	if err != nil {
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
	return ctx.Err() != nil
}

// runSandbox returns how the run ended, and what it could not clean up.
func runSandbox(ctx context.Context, cgroup string) (runErr, leftErr error) {
	groups, err := cgroupsNamed(cgroup)
	if err != nil {
		return err, nil
	}
	defer saveTerminal()()
	if err = groups.create(); err == nil {
		cmd := stage(ctx, "init", syscall.CLONE_NEWNET|syscall.CLONE_NEWNS|syscall.CLONE_NEWPID|syscall.CLONE_NEWIPC|syscall.CLONE_NEWUTS)
		cmd.Env = append(cmd.Env, cgroupEnv+"="+cgroup)
		if err = cmd.Run(); err != nil {
			err = fmt.Errorf("the sandbox ended: %w", err)
		}
	}
	if errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EROFS) {
		err = fmt.Errorf("%w: a real node makes cgroups and namespaces, so a container must be privileged", err)
	}
	return err, groups.remove()
}

func stage(ctx context.Context, name string, namespaces uintptr) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageEnv+"="+name)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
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
	inside := stage(context.Background(), "inside", syscall.CLONE_NEWCGROUP)
	if err := inside.Start(); err != nil {
		return err
	}
	// containerd's shims are daemons, which makes them init's to reap.
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return fmt.Errorf("waiting for the job: %w", err)
		case pid == inside.Process.Pid && status.ExitStatus() == 0:
			return nil
		case pid == inside.Process.Pid:
			return ErrFailed
		}
	}
}
