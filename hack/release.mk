# Packaging, and the tests of what is packaged. Included by the Makefile.

VERSION ?= $(shell sed -n 's/^appVersion: *//p' config/chart/Chart.yaml)
IMG ?= servicepods:$(VERSION)
# Empty means all. Otherwise, for example: PLATFORMS=linux/arm64
PLATFORMS ?=

release = go -C hack/release run . -root='$(CURDIR)' -version='$(VERSION)' -image='$(IMG)' -platforms='$(PLATFORMS)'
deploy = KUBECTL='$(KUBECTL)' VERSION='$(VERSION)' IMG='$(IMG)' hack/deploy.sh

.PHONY: image push deploy undeploy dist test-dist node-host test-node bench-node

image: ## Build the image into bin/image, for amd64 and arm64 or PLATFORMS
	@$(release) image

push: ## Build the image and push it as IMG=REGISTRY/NAME:TAG
	@$(release) push

deploy: ## Install IMG on the current context, with kustomize
	@$(deploy) deploy

undeploy: ## Remove servicepods and its marks from the current context
	@$(deploy) undeploy

dist: ## Build CLI archives, the chart, install.yaml and checksums into dist
	@$(release) -kubectl='$(KUBECTL)' -helm='$(HELM)' dist

test-dist: ## Test the image, the release files and go install
	go -C hack/release test ./...
	go -C test test -tags=dist -count=1 -timeout=60m ./dist

# Asked here, since the build takes minutes at first, and on another system fails without saying why.
node-host:
	@[ "$$(uname -s)" = Linux ] || { echo 'A real node needs Linux: use a Linux virtual machine, or make demo and make test, which run here.' >&2; exit 1; }
	@[ "$$(id -u)" = 0 ] || { echo 'A real node needs root: sudo env "PATH=$$PATH" make $(MAKECMDGOALS)' >&2; exit 1; }

# In turn, since each builds bin/image, and the tests of the node check that the host stays as it was.
# The parallel tests mostly wait, so more run at once than there are cores.
test-node: node-host ## Test the image, the chart and demo-node on a real node (Linux, root)
	go -C test test -tags=node -count=1 ./node/sandbox
	go -C test test -tags=node -count=1 -parallel=4 -timeout=30m -v ./node
	go -C test test -tags=node -count=1 ./cmd/demo-node

bench-node: node-host ## Measure the placeholder and waking on a real node (Linux, root); ONLY=OnDemand/Cold ROUNDS=20 SESSION=10m
	go -C test test -tags=node -timeout=40m -run='^$$' -bench='$(or $(ONLY),.)' -benchtime=$(or $(ROUNDS),20)x ./node -session=$(or $(SESSION),10m)
