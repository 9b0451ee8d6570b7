// Package toolchain finds the programs that the tests, the demo and the
// Makefile run, and installs the missing ones at pinned versions into a cache
// outside the checkout.
//
// It imports nothing of Kubernetes, so that it compiles in seconds.
package toolchain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Program is the name of a program that Path can provide.
type Program string

// The programs. Those of Kubernetes have the version that Kubernetes returns.
const (
	Etcd              Program = "etcd"
	APIServer         Program = "kube-apiserver"
	ControllerManager Program = "kube-controller-manager"
	Scheduler         Program = "kube-scheduler"
	Kubelet           Program = "kubelet"
	KubeProxy         Program = "kube-proxy"
	Kubectl           Program = "kubectl"
	CertManager       Program = "cert-manager"
	CoreDNS           Program = "coredns"
	Traefik           Program = "traefik"
	KubeRouter        Program = "kube-router"
	Helm              Program = "helm"
	GolangciLint      Program = "golangci-lint"
	Promtool          Program = "promtool"
	Actionlint        Program = "actionlint"
	Govulncheck       Program = "govulncheck"
)

// Minor is the minor version of a Kubernetes release: 34 for 1.34.
type Minor int

// The Kubernetes releases that the tests run on.
const (
	Oldest Minor = 30
	// Between is the default with micromamba, and the release of the real node.
	Between Minor = 34
	// Newest is built from test/tools/kubernetes.
	Newest Minor = 37
)

// condaReleases are those that conda-forge has.
var condaReleases = map[Minor]string{Oldest: "1.30.3", 31: "1.31.4", 32: "1.32.3", 33: "1.33.4", Between: "1.34.3"}

func (m Minor) String() string { return fmt.Sprintf("1.%d", int(m)) }

// source says where a program comes from.
type source struct {
	conda      string // conda-forge package and version, used when micromamba is there
	module     string // folder of the Go module that pins it, under test/; empty if only conda-forge has it
	pkg        string // its main package
	kubernetes bool   // the Kubernetes version chooses between the two, and completes conda
}

var sources = map[Program]source{
	Etcd:              {module: "tools/kubernetes", pkg: "go.etcd.io/etcd/server/v3"},
	APIServer:         kubernetesSource("server", APIServer),
	ControllerManager: kubernetesSource("server", ControllerManager),
	Scheduler:         kubernetesSource("server", Scheduler),
	Kubelet:           kubernetesSource("node", Kubelet),
	KubeProxy:         kubernetesSource("node", KubeProxy),
	Kubectl:           kubernetesSource("client", Kubectl),
	CertManager:       {module: ".", pkg: "./cmd/cert-manager"},
	CoreDNS:           {conda: "coredns=1.8.4"},
	Traefik:           {conda: "traefik=3.7.1"},
	KubeRouter:        {module: "tools/kube-router", pkg: "."},
	Helm:              {conda: "kubernetes-helm=4.2.0", module: "tools/helm", pkg: "helm.sh/helm/v4/cmd/helm"},
	GolangciLint:      {conda: "golangci-lint=2.12.2", module: "tools/golangci-lint", pkg: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint"},
	Promtool:          {module: "tools/promtool", pkg: "github.com/prometheus/prometheus/cmd/promtool"},
	Actionlint:        {conda: "actionlint=1.7.12", module: "tools/actionlint", pkg: "github.com/rhysd/actionlint/cmd/actionlint"},
	Govulncheck:       {module: "tools/govulncheck", pkg: "golang.org/x/vuln/cmd/govulncheck"},
}

func kubernetesSource(part string, p Program) source {
	return source{
		conda:      "kubernetes-" + part,
		module:     "tools/kubernetes",
		pkg:        "k8s.io/kubernetes/cmd/" + string(p),
		kubernetes: true,
	}
}

// Path returns the path of a program, installing it first if need be. That
// can take minutes, during which it reports progress on standard error.
func Path(ctx context.Context, p Program) (string, error) {
	src, ok := sources[p]
	if !ok {
		return "", fmt.Errorf("unknown program %q: choose from %v", p, slices.Sorted(maps.Keys(sources)))
	}
	if p == Promtool { // conda-forge has none, and Debian's saves a long build
		if path, err := exec.LookPath(string(p)); err == nil {
			return path, nil
		}
	}
	conda := src.conda != "" && haveMicromamba()
	if src.kubernetes {
		version, err := Kubernetes()
		if err != nil {
			return "", err
		}
		conda, src.conda = version != Newest, src.conda+"="+condaReleases[version]
	}
	if conda {
		return fromConda(ctx, p, src)
	}
	if src.module == "" {
		return "", fmt.Errorf("%s comes from conda-forge and micromamba is not on PATH: install it", p)
	}
	return fromModule(ctx, p, src)
}

// Kubernetes returns the release that $KUBERNETES names. The default is the
// newest that installs quickly: Between with micromamba, Newest without.
func Kubernetes() (Minor, error) {
	want := os.Getenv("KUBERNETES")
	switch {
	case want == Newest.String(), want == "" && !haveMicromamba():
		return Newest, nil
	case want == "":
		return Between, nil
	}
	for version := range condaReleases {
		switch {
		case want != version.String():
		case haveMicromamba():
			return version, nil
		default:
			return 0, fmt.Errorf("KUBERNETES=%s comes from conda-forge and micromamba is not on PATH: install it, or set KUBERNETES=%s to build from source", version, Newest)
		}
	}
	return 0, fmt.Errorf("KUBERNETES is %q: set it to one of %s to %s, or to %s", want, Oldest, Between, Newest)
}

func haveMicromamba() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil
}

// Root returns the top folder of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		mod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
		if err == nil && slices.Contains(strings.Fields(string(mod)), "servicepods.io/servicepods") {
			if _, err := os.Stat(filepath.Join(dir, "test", "toolchain")); err == nil {
				return dir, nil
			}
		}
		if filepath.Dir(dir) == dir {
			return "", errors.New("the working directory is not inside a servicepods checkout")
		}
		dir = filepath.Dir(dir)
	}
}
