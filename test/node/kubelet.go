//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/node/sandbox"
	"servicepods.io/servicepods/test/toolchain"
)

// startNode joins the sandbox to the cluster, and returns its containerd.
func startNode(ctx context.Context) (*cluster.Process, error) {
	if err := writeNodeConfig(); err != nil {
		return nil, err
	}
	containerd, err := env.Run("containerd", "--config=node/containerd.toml")
	if err != nil {
		return nil, err
	}
	if err := containerd.Await(ctx, "containerd", func(ctx context.Context) error { return ctr(ctx, "version") }); err != nil {
		return nil, err
	}
	if err := loadImages(ctx); err != nil {
		return nil, err
	}
	if _, err := runAs(toolchain.Scheduler, "system:kube-scheduler", nil, "--leader-elect=false", "--secure-port=0"); err != nil {
		return nil, err
	}
	// Connection tracking is sized for the whole host, so kube-proxy must leave it alone.
	proxy, err := runAs(toolchain.KubeProxy, "system:kube-proxy", nil, "--proxy-mode=iptables", "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	if err != nil {
		return nil, err
	}
	kubelet, err := runAs(toolchain.Kubelet, "system:node:"+sandbox.Hostname, []string{"system:nodes"},
		"--config=node/kubelet.yaml", "--node-ip="+sandbox.Address)
	if err != nil {
		return nil, err
	}
	if err := kubelet.Await(ctx, "the node to take pods", nodeTakesPods); err != nil {
		return nil, err
	}
	return containerd, proxy.Await(ctx, "kube-proxy", func(ctx context.Context) error {
		_, err := get(ctx, sandbox.Address+":10256/healthz")
		return err
	})
}

func runAs(program toolchain.Program, name string, groups []string, args ...string) (*cluster.Process, error) {
	user, err := env.NewUser(name, groups...)
	if err != nil {
		return nil, err
	}
	return env.Run(programs[program], append(args, "--kubeconfig="+user.Kubeconfig)...)
}

// nodeTakesPods relies on a Node being born with the not-ready taint.
func nodeTakesPods(ctx context.Context) error {
	var node corev1.Node
	if err := env.Client.Get(ctx, client.ObjectKey{Name: sandbox.Hostname}, &node); err != nil {
		return err
	}
	if len(node.Spec.Taints) > 0 {
		return fmt.Errorf("taints %v", node.Spec.Taints)
	}
	return nil
}

// writeNodeConfig fills in testdata's templates, in the cluster's folder.
func writeNodeConfig() error {
	plugins, err := cniDir()
	if err != nil {
		return err
	}
	templates, err := template.ParseGlob(filepath.Join(root, "test", "node", "testdata", "*"))
	if err != nil {
		return err
	}
	values := struct{ Dir, CNIPlugins, Pause, DNS, Kubeconfig string }{filepath.Join(env.Dir, "node"), plugins, pauseImage, sandbox.Address, env.Kubeconfig}
	if err := os.Mkdir(values.Dir, 0o755); err != nil {
		return err
	}
	for _, file := range templates.Templates() {
		var text strings.Builder
		if err := file.Execute(&text, values); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(values.Dir, file.Name()), []byte(text.String()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func cniDir() (string, error) {
	for _, dir := range []string{"/usr/lib/cni", "/opt/cni/bin"} {
		if _, err := exec.LookPath(filepath.Join(dir, "ptp")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("no CNI plugins in /usr/lib/cni or /opt/cni/bin; on Debian, .ci/install-node installs them")
}

// addVolume makes a PersistentVolume, since the node has no provisioner. With no claim, any may take it.
func addVolume(ctx context.Context, name string, claim *corev1.ObjectReference) error {
	dir := filepath.Join(os.TempDir(), "volumes", name)
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o777)); err != nil {
		return err
	}
	return env.Client.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")},
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			ClaimRef:               claim,
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}},
		},
	})
}

func ctr(ctx context.Context, args ...string) error {
	_, err := env.Exec(ctx, "", "ctr", append([]string{"--namespace=k8s.io"}, args...)...)
	return err
}
