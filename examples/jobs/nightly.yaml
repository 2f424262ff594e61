# A nightly evaluation: does the team's review skill fire, and does it help an agent find a bug?
# Both jobs read a copy of the same small project; one also has the skill.
name: nightly
concurrency: 4
budget: {time: 1h}

defaults:
  provider: [claude:sonnet, codex]
  workspace: nightly/project
  prompt: "Review {{ file }}. Report its most serious bug."
  cases:
    - {id: paging, file: paging.py, line: 3}
    - {id: retry, file: retry.py, line: 8}
  repeat: 3
  timeout: 5m
  retries: 1
  schema:
    type: object
    properties:
      line: {type: integer, minimum: 1}
      problem: {type: string}
    required: [line, problem]
  checks:
    - {at: .line, equals: "{{ line }}"}
  # One bad answer in six, or one outage, does not turn the night red.
  gate: {pass_rate: 0.8, max_errors: 1}

jobs:
  - id: plain
    gate: {pass_rate: 0, max_errors: 1} # it is here only to be compared with
  - id: with-skill
    skills: [nightly/skills]
    checks:
      - skill_used: review
