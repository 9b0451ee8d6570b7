//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// kubeletSysctls belong to no namespace, and the kubelet sets them to these
// values. It finds plain files in their place.
var kubeletSysctls = map[string]string{
	"/proc/sys/vm/overcommit_memory":      "1",
	"/proc/sys/vm/panic_on_oom":           "0",
	"/proc/sys/kernel/panic":              "10",
	"/proc/sys/kernel/panic_on_oops":      "1",
	"/proc/sys/kernel/keys/root_maxkeys":  "1000000",
	"/proc/sys/kernel/keys/root_maxbytes": "25000000",
}

// nodeDirs are where the node's programs write, whatever they are told.
var nodeDirs = []string{"/run", "/var/log", "/var/lib/kubelet", "/var/lib/containerd", "/var/lib/cni"}

func isolateMounts() error {
	if err := mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	scratch := filepath.Join(os.TempDir(), "mounts")
	if err := mountTmpfs(scratch); err != nil {
		return err
	}
	files := map[string]string{
		"/etc/resolv.conf": "nameserver 127.0.0.1",
		"/etc/hosts":       "127.0.0.1 localhost\n" + Address + " " + Hostname,
	}
	for _, replacements := range []map[string]string{files, kubeletSysctls} {
		for path, content := range replacements {
			standIn := filepath.Join(scratch, filepath.Base(path))
			if err := os.WriteFile(standIn, []byte(content+"\n"), 0o644); err != nil {
				return err
			}
			if err := mount(standIn, path, "", syscall.MS_BIND, ""); err != nil {
				return err
			}
		}
	}
	// An overlay lets us make mount points in /var/lib without hiding a checkout
	// or a Go cache that is kept there.
	upper, work := filepath.Join(scratch, "upper"), filepath.Join(scratch, "work")
	for _, dir := range []string{upper, work} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	if err := mount("overlay", "/var/lib", "overlay", 0, "lowerdir=/var/lib,upperdir="+upper+",workdir="+work); err != nil {
		return err
	}
	for _, dir := range nodeDirs {
		if err := mountTmpfs(dir); err != nil {
			return err
		}
		// Shared, as a container runtime expects; there is no peer on the host.
		if err := mount("", dir, "", syscall.MS_SHARED, ""); err != nil {
			return err
		}
	}
	return nil
}

func mountTmpfs(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return mount("tmpfs", dir, "tmpfs", 0, "mode=755")
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting on %s: %w", target, err)
	}
	return nil
}

// isolateNetwork gives the sandbox an address and a default route. A ClusterIP
// needs a route before iptables can rewrite it; this one leads nowhere.
func isolateNetwork() error {
	if err := syscall.Sethostname([]byte(Hostname)); err != nil {
		return fmt.Errorf("setting the host name: %w", err)
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(`link set lo up
link add name eth0 type veth peer name nowhere
address add ` + Address + `/24 dev eth0
address add ` + SecondAddress + `/24 dev eth0
link set eth0 up
link set nowhere up
route add default via 10.200.0.254
`)
	if out, err := ip.CombinedOutput(); err != nil {
		return fmt.Errorf("setting up the network: %w\n%s", err, out)
	}
	return nil
}
