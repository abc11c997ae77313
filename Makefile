# `make test` needs Go, git and a C compiler (for the race detector). It installs the rest.

SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)

.PHONY: build test lint bench test-programs

build:
	go build -o everyline ./cmd/everyline

test: test-programs
	EVERYLINE_TEST_NO_SKIP=1 go test -race ./...

lint:
	go vet ./...
	go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2 run

bench: test-programs
	go test -run '^$$' -bench . -benchmem ./...

test-programs:
	@command -v redis-server >/dev/null || { \
		echo "The tests need redis-server; installing it."; \
		if command -v brew >/dev/null; then brew install redis; \
		else $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq --no-install-recommends redis-server; fi; }
