#!/usr/bin/env bash
# Renders the chart into OUTDIR/default and OUTDIR/mutating-policy, for kubectl apply -k,
# and into the component OUTDIR/workloads, which goes with either.
#
# Usage: [HELM=path] hack/render.sh [OUTDIR]     (OUTDIR defaults to config/)
set -euo pipefail
export LC_ALL=C

root=$(cd "$(dirname "$0")/.." && pwd)
chart=$root/config/chart
out=${1:-$root/config}
helm=${HELM:-helm}
namespace=servicepods-system
header='# Rendered from config/chart by hack/render.sh. Do not edit.'

if ! command -v "$helm" >/dev/null; then
	echo "render.sh: cannot run '$helm'; install Helm or set HELM to its path" >&2
	exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# render NAME [HELM FLAGS...] writes one file for each template into $work/NAME.
render() {
	local name=$1 file
	shift
	"$helm" template servicepods "$chart" --namespace "$namespace" --no-hooks \
		--output-dir "$work/raw-$name" "$@" >/dev/null
	mkdir "$work/$name"
	for file in "$work/raw-$name"/servicepods/templates/*.yaml; do
		{
			echo "$header"
			sed -e '1{/^---$/d;}' -e '/^# Source: /d' -e '/^$/d' \
				-e '/^ *helm\.sh\/chart: /d' -e '/^ *app\.kubernetes\.io\/managed-by: Helm$/d' "$file"
		} >"$work/$name/$(basename "$file")"
	done
}

# kustomization DIR FIRST lists FIRST and then the files of DIR as resources.
kustomization() {
	local file
	printf '%s\n' "$header" 'apiVersion: kustomize.config.k8s.io/v1beta1' 'kind: Kustomization' 'resources:' "  - $2"
	for file in "$1"/*.yaml; do
		echo "  - $(basename "$file")"
	done
}

render default --kube-version 1.30.0
render mutating-policy --kube-version 1.36.0 \
	--api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy
render workloads --kube-version 1.30.0 --set workloads.enabled=true

# The component holds what workloads.enabled adds: whole files, and the controller's
# last arguments and port. It appends those, so that it undoes no other patch.
additions=$({ diff "$work"/{default,workloads}/deployment.yaml || true; } | awk -v at=/spec/template/spec/containers/0 '
	/^[0-9]/ { next }
	/^> +- --/ { printf "      - {op: add, path: %s/args/-, value: \"%s\"}\n", at, $3; next }
	/^> +- name: / { name = $4; next }
	/^> +containerPort: / { printf "      - {op: add, path: %s/ports/-, value: {name: %s, containerPort: %s}}\n", at, name, $3; next }
	{ print "render.sh: the component cannot express this change to the Deployment: " $0 >"/dev/stderr"; exit 1 }')
for file in "$work"/default/*.yaml; do
	twin=$work/workloads/$(basename "$file")
	if [[ $file != */deployment.yaml ]] && ! cmp -s "$file" "$twin"; then
		echo "render.sh: $(basename "$file") differs by workloads.enabled, which the component cannot express" >&2
		exit 1
	fi
	rm "$twin"
done
cat >"$work/workloads/kustomization.yaml" <<EOF
$header
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - workloads.yaml
patches:
  - target: {kind: Deployment, name: servicepods}
    patch: |-
$additions
EOF

# The overlay holds only what the newer cluster adds.
for file in "$work"/default/*.yaml; do
	twin=$work/mutating-policy/$(basename "$file")
	if ! cmp -s "$file" "$twin"; then
		echo "render.sh: $(basename "$file") differs by Kubernetes version, which an overlay of added files cannot express" >&2
		exit 1
	fi
	rm "$twin"
done

overlay=$(kustomization "$work/mutating-policy" ../default)
echo "$overlay" >"$work/mutating-policy/kustomization.yaml"

base=$(kustomization "$work/default" namespace.yaml)
cat >"$work/default/kustomization.yaml" <<EOF
$base
images:
  - name: servicepods
    newTag: $(sed -n 's/^appVersion: *//p' "$chart/Chart.yaml")
configurations:
  - kustomizeconfig.yaml
EOF

cat >"$work/default/kustomizeconfig.yaml" <<EOF
$header
# Makes "images:" set the placeholder's image too, here and in every overlay.
images:
  - kind: Deployment
    path: spec/template/metadata/annotations/servicepods.io\\/placeholder-image
EOF

cat >"$work/default/namespace.yaml" <<EOF
$header
apiVersion: v1
kind: Namespace
metadata:
  name: $namespace
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: servicepods
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
EOF

for name in default mutating-policy workloads; do
	mkdir -p "$out/$name"
	rm -f "$out/$name"/*.yaml
	cp "$work/$name"/*.yaml "$out/$name/"
done
