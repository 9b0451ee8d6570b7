#!/usr/bin/env bash
# Installs the kustomize manifests on the current context, or removes them.
#
# Usage: KUBECTL=path VERSION=version IMG=image hack/deploy.sh deploy|undeploy
set -euo pipefail
cd "$(dirname "$0")/.."

context=$("$KUBECTL" config current-context)

# Without this check, kubectl would apply everything but the guard.
if [[ $1 == deploy ]]; then
	oldest=$(sed -n 's/^kubeVersion: ">=1\.\([0-9]*\)\..*/\1/p' config/chart/Chart.yaml)
	server=$("$KUBECTL" get --raw /version)
	pattern='"gitVersion": *"(v1\.([0-9]+)[^"]*)"'
	if [[ $server =~ $pattern ]] && ((BASH_REMATCH[2] < oldest)); then
		echo "deploy.sh: servicepods needs Kubernetes 1.$oldest or later, and context $context has ${BASH_REMATCH[1]}" >&2
		exit 1
	fi
fi

admission=$("$KUBECTL" get --raw /apis/admissionregistration.k8s.io/v1)
config=config/default
if [[ $admission == *'"mutatingadmissionpolicies"'* ]]; then
	config=config/mutating-policy
fi
echo "Using $config on context $context"
manifests=$(go -C hack/release run . -root="$PWD" -version="$VERSION" -image="$IMG" -kubectl="$KUBECTL" -kustomization="$config" render)

case $1 in
deploy)
	# Without this check, kubectl would apply everything but the certificates.
	versions=$("$KUBECTL" api-versions)
	if ! grep -qxF cert-manager.io/v1 <<<"$versions"; then
		echo "deploy.sh: the cluster has no cert-manager: install it, or use the Helm chart with a Secret of your own (docs/install.md)" >&2
		exit 1
	fi
	"$KUBECTL" apply --filename=- <<<"$manifests"
	"$KUBECTL" rollout status deployment/servicepods --namespace=servicepods-system --timeout=5m
	;;
undeploy)
	# The finalizers go first: once the controller is gone, nothing would release them.
	go run ./cmd/servicepods uninstall --yes
	"$KUBECTL" delete --ignore-not-found --filename=- <<<"$manifests"
	;;
*)
	echo "deploy.sh: '$1' is neither deploy nor undeploy" >&2
	exit 2
	;;
esac
