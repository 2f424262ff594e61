# A sweep: the tasks of coding.yaml on several agents and efforts, five times each.
name: sweep
concurrency: 8

providers:
  # Models of one account share its limits, and so do these variants.
  claude: {concurrency: 3}
  codex: {concurrency: 3}
  codex-low: {use: codex, model: gpt-5.6-sol@low}
  codex-high: {use: codex, model: gpt-5.6-sol@high}

jobs:
  - id: fix
    provider: [claude:sonnet@high, claude:haiku, codex-low, codex-high, opencode]
    policy: edit
    prompt: |
      A user reports: {{ report }}
      Fix the cause in this package, and keep its API as it is.
    cases: coding/tasks.jsonl
    workspace: "coding/{{ id }}/project"
    checks:
      - {name: hidden tests, run: [go, test, .], copy: "coding/{{ id }}/hidden"}
    repeat: 5
    timeout: 10m
    retries: 2
    max_wait: 72h # a weekly limit may lift during the weekend
    gate: {pass_rate: 0, max_errors: 2}
