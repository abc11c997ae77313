# `make test` needs Go, git and a C compiler (for the race detector). It installs the rest.

SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
SHA256 := $(shell command -v sha256sum || echo shasum -a 256)

.PHONY: build dist test lint vulncheck bench fuzz simulate test-programs

build:
	go build -ldflags "-X main.version=$(VERSION)" -o everyline ./cmd/everyline

# One archive for each platform, which unpacks to a folder of the same name.
dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		name=everyline_$(VERSION)_$$platform; echo "dist/$$name.tar.gz"; \
		CGO_ENABLED=0 GOOS=$${platform%_*} GOARCH=$${platform#*_} \
			go build -trimpath -ldflags "-s -w -X main.version=$(VERSION)" -o dist/$$name/everyline ./cmd/everyline; \
		cp -R $(wildcard README.md CHANGELOG.md LICENSE*) app.yml docs dist/$$name; \
		COPYFILE_DISABLE=1 tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && $(SHA256) *.tar.gz > checksums.txt

test: test-programs
	EVERYLINE_TEST_NO_SKIP=1 go test -race ./...

# golangci-lint caches findings with their absolute paths, so a cache that another checkout filled gives that checkout's findings.
lint:
	go vet ./...
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
		GOLANGCI_LINT_CACHE=$$cache go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2 run

vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@latest ./...

bench: test-programs
	go test -p 1 -timeout 2h -run '^$$' -bench . ./...

simulate: test-programs
	go test ./bot -run 'TestSimulation$$' -v -timeout 2h -schedules 1000

FUZZTIME ?= 20s
fuzz:
	@set -e; git grep -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x "./$$(dirname "$$file")"; \
	done

# What is missing, by the name of its package. There is no bubblewrap for macOS.
has = $(shell for program in $(1); do command -v "$$program" || true; done)
ifeq ($(shell uname),Darwin)
MISSING = $(if $(call has,redis-server),,redis) $(if $(call has,fish),,fish) \
	$(if $(call has,chromium /Applications/*Chrom*.app/Contents/MacOS/*),,google-chrome)
INSTALL = brew install
else
MISSING = $(if $(call has,redis-server),,redis-server) $(if $(call has,bwrap),,bubblewrap) $(if $(call has,pdftoppm),,poppler-utils) \
	$(if $(call has,chromium chromium-browser google-chrome),,chromium) $(if $(call has,zsh),,zsh) $(if $(call has,fish),,fish)
INSTALL = $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq --no-install-recommends
endif

test-programs:
	@if [ -n "$(strip $(MISSING))" ]; then echo "The tests need $(strip $(MISSING)); installing."; $(INSTALL) $(MISSING); fi
