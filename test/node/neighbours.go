//go:build node

package node

import (
	"context"
	"net"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/node/sandbox"
	"servicepods.io/servicepods/test/toolchain"
)

// CoreDNS, Traefik and kube-router run as processes on the node, since there are no images of them.

func startCoreDNS(ctx context.Context) error {
	coreDNS, err := env.Run(programs[toolchain.CoreDNS], "-conf=node/Corefile")
	if err != nil {
		return err
	}
	return coreDNS.Await(ctx, "CoreDNS", func(ctx context.Context) error {
		_, err := net.DefaultResolver.LookupHost(ctx, "kubernetes.default.svc.cluster.local.")
		return err
	})
}

const traefikAddress = sandbox.Address + ":80"

// runTraefik serves every Ingress, with Traefik's default timings.
func runTraefik(ctx context.Context) (*cluster.Process, error) {
	traefik, err := env.Run("env", "KUBECONFIG="+env.Kubeconfig, programs[toolchain.Traefik],
		"--providers.kubernetesingress", "--entrypoints.web.address="+traefikAddress, "--global.checknewversion=false",
		"--accesslog", "--accesslog.filters.statuscodes=502,504") // names the endpoint that failed
	if err != nil {
		return nil, err
	}
	return traefik, traefik.Await(ctx, "Traefik", func(ctx context.Context) error {
		_, err := get(ctx, traefikAddress)
		return err
	})
}
