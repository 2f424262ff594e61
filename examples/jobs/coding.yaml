# A small coding benchmark. Each agent fixes a bug in a private copy of a Go package,
# and is graded by tests that it never sees.
#
#   agentbatch run examples/jobs/coding.yaml
#   agentbatch compare --provider claude,codex
name: coding
jobs:
  - id: fix
    provider: [claude, codex, opencode]
    policy: edit
    timeout: 10m
    repeat: 2
    prompt: |
      A user reports: {{ report }}
      Fix the cause in this package, and keep its API as it is.
    cases: coding/tasks.jsonl
    workspace:
      dir: "coding/{{ id }}/project"
      keep: failed
    checks:
      - name: hidden tests
        run: [go, test, .]
        copy: "coding/{{ id }}/hidden"
        timeout: 3m
      - {name: leaves go.mod alone, changed: go.mod, not: true}
    gate: {pass_rate: 0.5}
