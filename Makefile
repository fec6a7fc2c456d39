# Every target compiles with the same settings, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false
# The linter's cache holds absolute paths, so two checkouts cannot share one.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X smd/internal/version.Version=$(VERSION)
# The simulation runs each cluster on one thread, so the race detector would only slow it.
UNIT = $(shell go list ./... | grep -vE '^smd/(test/|internal/sim$$)')
CHAOS = $(shell go list -tags chaos ./test/... | grep -vE '^smd/test/(bench|judge|mutants|structure|vm)$$')

.PHONY: build demo test lint sim chaos model vm bench soak soak-postgresql mutants clean help

build: ## Build the static binary bin/smd
	go build -ldflags '$(LDFLAGS)' -o bin/smd ./cmd/smd

demo: build ## Show a swact, a lock, a failover and a crash loop on three real daemons (no root)
	@go run ./demo

test: ## Run the unit tests with the race detector (no root)
	CGO_ENABLED=1 go test -race $(UNIT) ./test/judge/... ./test/mutants ./test/structure
	go test ./internal/sim
	go test -run TestAddressesChange ./internal/ha/raftstore

lint: ## Run golangci-lint and go vet on all code and tests
	golangci-lint run ./...
	go vet -tags chaos ./...

sim: ## Run the simulation from many seeds (no root); SEEDS=2000 AFTER=0
	go test -count=1 -timeout 0 ./internal/sim -seeds '$(or $(SEEDS),2000)' -after '$(or $(AFTER),0)'

chaos: ## Run the tests with real processes and faults (root); RUN=regexp selects some
	go test -tags chaos -count=1 -p 1 -parallel 8 -timeout 20m -run '$(RUN)' $(CHAOS)

model: ## Check the rules of a takeover with the spin model checker (no root)
	go test -tags chaos -count=1 -v ./test/model

vm: ## Run the tests with real kernels under QEMU (root, a quiet machine); RUN=regexp selects some
	.ci/apt-install qemu-system-x86 qemu-utils mmdebstrap openipmi e2fsprogs openssh-client
	cd test/vm && go test -tags chaos -count=1 -timeout 0 -v -run '$(RUN)' -vm $(ARGS)

bench: ## Measure smd beside its peers (root); FIGURES=list names the choices, SAMPLES=N overrides their counts
	cd test/bench && go test -tags chaos -timeout 0 -v -run '^TestFigures$$' -figures '$(or $(FIGURES),default)' -samples '$(or $(SAMPLES),0)' $(ARGS)

soak: ## Throw random faults at real clusters (root), the Raft store and PostgreSQL, then simulate; FAULTS=500 SEED=random SEEDS=100000
	go test -tags chaos -count=1 -parallel 16 -timeout 0 -v -run '^TestSoak' ./test/chaos -soak -faults '$(or $(FAULTS),500)' -seed '$(or $(SEED),0)'
	go test -count=1 -timeout 0 -run '^TestChurn$$' ./internal/ha/raftstore -faults '$(or $(FAULTS),500)' -seed '$(or $(SEED),0)'
	$(MAKE) soak-postgresql
	$(MAKE) sim SEEDS='$(or $(SEEDS),100000)'

soak-postgresql: ## Throw random faults at the PostgreSQL example (root); DATABASE_FAULTS=200 SEED=random
	go test -tags chaos -count=1 -parallel 2 -timeout 0 -v -run '^TestSoakPostgreSQL$$' ./test/databases -soak -faults '$(or $(DATABASE_FAULTS),200)' -seed '$(or $(SEED),0)'

mutants: ## Break each protection in turn and check that a test notices (root)
	go run ./test/mutants $(ARGS)

clean: ## Remove what was built
	rm -rf bin dist

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 17

include packaging/package.mk
