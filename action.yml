name: everyline
description: Review and describe whole pull requests, with no server.
branding:
  icon: list
  color: green
inputs:
  model:
    description: The model's name.
    required: true
  api-key:
    description: The model provider's key.
    required: false
  base-url:
    description: An OpenAI-compatible endpoint, if it is not OpenAI's.
    required: false
  redis-url:
    description: A Redis for the ledger, which keeps readings for reuse and allows daily caps.
    required: false
  coding:
    description: Set to true on a Linux runner to prepare it for agent:coding.
    default: "false"
  github-token:
    description: The token to post with.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find . -type f -not -path './.git/*' -print0 | sort -z | xargs -0 shasum -a 256 | shasum -a 256 | cut -c1-32)" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/everyline-bin
        key: everyline-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        check-latest: true # the runner's own copy may lack security fixes
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -trimpath -o "$RUNNER_TEMP/everyline-bin/everyline" ./cmd/everyline
    - if: inputs.coding == 'true'
      shell: bash
      # Ubuntu keeps user namespaces from unconfined programs, bubblewrap among them.
      run: |
        command -v bwrap >/dev/null || { sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap; }
        [ "$RUNNER_ENVIRONMENT" != github-hosted ] || sudo sysctl -qe kernel.apparmor_restrict_unprivileged_userns=0
    - shell: bash
      env:
        EVERYLINE_MODEL: ${{ inputs.model }}
        OPENAI_API_KEY: ${{ inputs.api-key }}
        OPENAI_BASE_URL: ${{ inputs.base-url }}
        REDIS_URL: ${{ inputs.redis-url }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        EVERYLINE_DATA_DIR: ${{ runner.temp }}/everyline-data
      # A run that is cancelled signals only this shell, and the program needs to hear of it to end its check.
      # Status 1 is a request for changes. The check everyline/review carries that, and can be passed again.
      run: |
        trap 'kill -TERM $!; wait $!' INT TERM
        "$RUNNER_TEMP/everyline-bin/everyline" action &
        wait $! || [ $? = 1 ]
