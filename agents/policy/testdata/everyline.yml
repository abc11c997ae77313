# Every setting, away from its default.
review:
  exclude:
    - vendor/
    - "*.pb.go"
  fail_on: minor
  effort: thorough
  auto: true
  authors:
    bots: [dependabot, renovate]
    outside: true
  approve: true
  daily_tokens: 2_000_000
  instructions:
    - paths: migrations/
      text: |
        Every migration must be reversible.
        Ask Zoë's team about locks.
describe:
  when: never
coding:
  setup: npm ci
  services: [redis-server]
  checks:
    - npm test
    - |
      cd web
      npm run lint
  approval: off
  signed: true
  deliver: dist/schema.json
  evidence: coverage/
  discard: "*.tmp"
  workspace: copy
  turns: 50
  minutes: 10
