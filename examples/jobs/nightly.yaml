# A nightly evaluation: does the team's review guide help an agent find a bug?
# Both jobs read the same small project; one is also given the guide.
name: nightly
concurrency: 4

defaults:
  provider: [claude:sonnet, codex]
  cwd: nightly/project
  prompt: "Review {{ file }}. Report its most serious bug."
  cases:
    - {id: paging, file: paging.py}
    - {id: retry, file: retry.py}
  repeat: 3
  timeout: 5m
  schema:
    type: object
    properties:
      line: {type: integer, minimum: 1}
      problem: {type: string}
      severity: {enum: [low, medium, high]}
    required: [line, problem, severity]
  # One bad answer in six, or one outage, does not turn the night red.
  gate: {pass_rate: 0.8, max_errors: 1}

jobs:
  - id: plain
  - id: with-guide
    system_prompt_file: nightly/guide.md
