VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
BUILD = go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
# The lint target runs all of go vet, so the tests skip it.
TEST = go test -vet=off
export CGO_ENABLED = 0

# A package with tests under the tag "servers" starts real servers or a browser.
WITH_SERVERS = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^//go:build .*servers' .)))
WITHOUT_SERVERS = $(filter-out $(shell go list -tags servers $(WITH_SERVERS)),$(shell go list -tags servers ./...))
# Compiling for the race detector is slow, so it gets only the packages that share memory between goroutines.
CONCURRENT = ./internal/runner ./internal/search ./sim $(addprefix ./live/internal/,link node process proxy pool deployment observer service)

.PHONY: help build quick test test-group-a test-group-b setup lint lint-code lint-clients test-go test-servers test-race test-docker verify bench bench-live pictures dist clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/commitgap
	$(BUILD) -o bin/commitgap ./cmd/commitgap

quick: ## Run the tests that need only Go
	go test ./...

# Tests on real servers mostly wait, so two groups of similar duration run in parallel. CPU-bound work has a lower priority.
test: setup ## Install what is missing, lint, and run the tests, on real servers too
	GOGC=300 go build ./... # once, not in each group
	$(MAKE) --no-print-directory -j2 test-group-a test-group-b

test-group-a:
	nice $(MAKE) lint-code
	nice $(MAKE) test-go
	nice $(MAKE) test-race
	$(MAKE) test-docker

test-group-b:
	$(MAKE) lint-clients
	$(MAKE) test-servers

setup: ## Install the servers and tools that the tests need
	scripts/setup.sh

lint: lint-code lint-clients ## Run every linter

lint-code:
	scripts/lint.sh

# This installs the clients that package clienttest runs, so it must not run in parallel with those tests.
lint-clients:
	sh live/internal/adapters/clienttest/testdata/clients/lint.sh

test-go:
	$(TEST) -tags servers -timeout 20m $(WITHOUT_SERVERS)
	go test -C deploy -vet=off -count 1 -timeout 15m .

test-race:
	CGO_ENABLED=1 GOGC=300 $(TEST) -race -short -timeout 15m $(CONCURRENT)

# One package at a time, since tests on real servers are sensitive to CPU load.
test-servers:
	$(TEST) -tags servers -p 1 -count 1 -timeout 30m $(WITH_SERVERS)

test-docker:
	scripts/with-docker.sh $(TEST) -tags servers,docker -p 1 -count 1 -timeout 20m -run Docker ./live/... ./tests/...

verify: setup ## Run the long checks: the example services, the deep searches, installation with an empty cache
	$(MAKE) -C examples verify
	go test -tags servers,thorough -p 1 -count 1 -timeout 2h -run Thorough ./...

bench: ## Measure the figures in the docs
	go test -tags bench -count 1 -timeout 1h -v -skip RealServers ./bench
	go test -run '^$$' -bench . -benchmem ./models/... ./internal/shrink ./reports ./live/internal/proxy ./live/internal/sqlproto ./live/internal/adapters/...

bench-live: setup ## Measure the speed of searches, and how cost grows, on real servers
	go test -tags bench -count 1 -timeout 3h -v -run RealServers ./bench

pictures: ## Regenerate the screenshot and the table in the docs
	go run ./scripts/pictures

dist: ## Build static binaries and their checksums in dist/
	mkdir -p '$(DIST)'
	rm -f '$(DIST)'/commitgap-*
	for platform in $(PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		$(BUILD) -o '$(DIST)'/commitgap-$$GOOS-$$GOARCH$$(go env GOEXE) ./cmd/commitgap || exit; \
	done
	cd '$(DIST)' && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) commitgap-* >SHA256SUMS

clean: ## Remove what was built
	rm -rf bin dist
	$(MAKE) -C examples clean
