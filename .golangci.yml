version: "2"
run:
  tests: true
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A constant block's type carries the comment; self-describing members need none.
      - linters: [revive]
        text: "exported const .* should have comment"
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [everyline]
