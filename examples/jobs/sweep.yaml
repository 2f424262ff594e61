# A sweep: the same tasks on several agents and efforts, five times each.
# See its size with --dry-run, and try a sample with --limit 1 --repeat 1.
name: sweep
concurrency: 8

providers:
  # Models of one account share its limits, and so do these variants.
  claude: {concurrency: 3}
  codex: {concurrency: 3}
  codex-low: {use: codex, model: gpt-5.6-sol@low}
  codex-high: {use: codex, model: gpt-5.6-sol@high}

jobs:
  - id: functions
    provider: [claude:sonnet@high, claude:haiku, codex-low, codex-high, opencode]
    prompt: |
      Write a Python function `{{ signature }}`.
      {{ task }}
    cases: sweep/tasks.jsonl
    repeat: 5
    timeout: 10m
    schema:
      type: object
      properties:
        code: {type: string, pattern: "def "}
      required: [code]
    gate: {pass_rate: 0, max_errors: 2}
