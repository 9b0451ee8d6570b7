# make would expand the dollar signs in CMD to export it. demo-node passes it on as it was typed.
unexport CMD

# One set of build flags for everything, so that Kubernetes' libraries compile once.
# make lint runs vet, so go test need not analyse those libraries again.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -vet=off

# Pinned programs, installed into the user's cache on first use.
tool = $(or $(shell CGO_ENABLED=0 GOFLAGS='$(GOFLAGS)' go -C test run ./cmd/tool $(1)),$(error cannot provide $(1)))
HELM ?= $(call tool,helm)
KUBECTL ?= $(call tool,kubectl)
GOLANGCI_LINT ?= $(call tool,golangci-lint)
ACTIONLINT ?= $(call tool,actionlint)
GOVULNCHECK ?= $(call tool,govulncheck)
# A test installs what it needs by itself, but go test would hide the progress.
provide = @go -C test run ./cmd/tool $(1) >/dev/null
CLUSTER := etcd kube-apiserver kube-controller-manager kubectl cert-manager

MODULES := . test hack/release
# The race detector needs cgo.
RACE := $(if $(shell command -v $$(go env CC)),CGO_ENABLED=1 go test -race,go test)

.DEFAULT_GOAL := help
.PHONY: help demo demo-node build test test-unit test-e2e test-apiserver test-alerts test-browser test-clients test-upgrade soak fuzz bench lint govulncheck manifests verify

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: ## Walk through the main job on a local control plane; KEEP=1 leaves it up
	@go -C test build -o ../bin/demo ./cmd/demo
	@exec bin/demo $(if $(KEEP),-keep)

demo-node: export DEMO_COMMAND := $(value CMD)
demo-node: node-host ## Tour a real node, with a sleep and a wake (Linux, root); KEEP=1 leaves a shell, CMD='...' runs there, BARE=1 installs nothing
	@go -C test build -tags=node -o ../bin/demo-node ./cmd/demo-node
	@exec bin/demo-node $(if $(KEEP),-keep) $(if $(BARE),-bare) -command="$$DEMO_COMMAND"

build: ## Build bin/servicepods
	go build -o bin/servicepods ./cmd/servicepods

test: test-unit test-e2e ## Run the unit and the end-to-end tests

test-unit: ## Run the unit tests, with the race detector if there is a C compiler
	$(RACE) ./...

# The suite lifecycle is the longest, and mostly waits, so it starts first.
test-e2e: ## Run the tests on a real control plane; KUBERNETES=1.30 to 1.34, or 1.37
	$(call provide,$(CLUSTER) helm)
	go -C test test -count=1 -p=3 -timeout=40m ./lifecycle ./...

# What depends on the API server's release: admission and its CEL, managed fields,
# tokens, watches, and which kinds there are to install, check and remove.
APISERVER_SUITES := ./e2e ./slips ./workloads ./chart ./gitops
APISERVER_TESTS := \
	faults/TestTheGuardIsEvaluatedWhileOtherPoliciesAreCompiled \
	faults/TestChartInstalledWhileTheWebhookIsDown \
	faults/TestEveryReplicaDown \
	faults/TestAPIServerRestartsMidFlow \
	faults/TestBrokenWatches \
	lifecycle/TestDoctor \
	lifecycle/TestAMissingGuardIsReported \
	lifecycle/TestDryRunListsWhatUninstallThenDoes \
	lifecycle/TestHelmUninstallLeavesNothing \
	lifecycle/TestScopeNamespaces \
	cli/TestPlanASelectorChange \
	cli/TestWatchSurvivesExpiry

test-apiserver: ## Run the part of test-e2e that depends on the release of Kubernetes
	$(call provide,$(CLUSTER) helm)
	go -C test test -count=1 -p=2 -timeout=40m $(APISERVER_SUITES)
	go -C test test -count=1 -p=2 -timeout=40m $(addprefix ./,$(sort $(dir $(APISERVER_TESTS)))) \
		-run="^($$(echo $(notdir $(APISERVER_TESTS)) | tr ' ' '|'))$$"

test-alerts: ## Test the chart's alert rules with promtool
	$(call provide,helm promtool)
	go -C test test -count=1 -tags=alerts ./chart -run Alert

test-browser: ## Test the placeholder's page in the chromium on PATH
	go -C test test -count=1 -tags=browser ./browser

test-clients: ## Wake real servers with real clients (Linux); .ci/install-clients installs them
	$(call provide,$(CLUSTER))
	go -C test test -count=1 -tags=clients ./clients

test-upgrade: ## Upgrade from 0.1.0 and from 0.2.0, whose commits must be in the clone
	$(call provide,$(CLUSTER))
	go -C test test -tags=upgrade -count=1 -timeout=30m ./upgrade

soak: ## Run 100,000 model histories, and 10,000 operations with 100 kills
	go test ./reconciler -count=1 -timeout=60m -v -run='^TestHistories$$' -model.histories=100000
	go -C test test ./faults -count=1 -timeout=60m -v -run='^TestSoak$$' -soak.operations=10000 -soak.kills=100

FUZZTIME ?= 30s
fuzz: ## Run each fuzzer for FUZZTIME
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test "$$(dirname "$$file")" -run='^$$' -fuzz="^$$name$$" -fuzztime=$(FUZZTIME) || exit 1; \
	done

bench: ## Measure against the yardsticks, or BESIDE=commit; FULL=1, ONLY=name,... and PROFILES=folder
	go -C test run ./bench $(if $(FULL),-full) -beside='$(BESIDE)' -only='$(ONLY)' -profiles='$(abspath $(PROFILES))'

# The linter's cache holds absolute paths under keys that have none, so checkouts cannot share one.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: ## Run actionlint on the workflows, and golangci-lint on every module
	'$(ACTIONLINT)' .github/workflows/*.yml
	lint='$(GOLANGCI_LINT)'; for module in $(MODULES); do \
		(cd $$module && "$$lint" run --config='$(CURDIR)/.golangci.yml' ./...) || exit 1; \
	done

govulncheck: ## Look for known vulnerabilities in the product; needs the network
	'$(GOVULNCHECK)' ./...

manifests: ## Render config/default, config/mutating-policy and config/workloads from the chart
	HELM='$(HELM)' hack/render.sh

verify: ## Fail if a rendered manifest or a go.mod is stale
	fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && HELM='$(HELM)' hack/render.sh "$$fresh" && \
		diff -r config/default "$$fresh/default" && diff -r config/mutating-policy "$$fresh/mutating-policy" && \
		diff -r config/workloads "$$fresh/workloads" || \
		{ echo 'The rendered manifests are stale: run make manifests' >&2; exit 1; }
	for module in $(MODULES); do go -C $$module mod tidy -diff || exit 1; done

include hack/release.mk
