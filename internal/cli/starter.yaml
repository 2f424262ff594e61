# yaml-language-server: $schema=agentbatch.schema.json
concurrency: 4

jobs:
  - id: review
    # Each is NAME or NAME:MODEL, as in claude:haiku. "agentbatch doctor" lists yours.
    provider: PROVIDERS
    timeout: 5m
    repeat: 1
    prompt: |
      Does this Python function do what its name says? Set "bug" to true if it does not.

      {{ code }}
    # These can also be a CSV, JSON or YAML file: cases: functions.csv
    cases:
      - {id: even, bug: false, code: "def is_even(n): return n % 2 == 0"}
      - {id: last, bug: true, code: "def last_item(items): return items[len(items)]"}
      - {id: mean, bug: true, code: "def mean(a, b): return a + b / 2"}
    schema:
      type: object
      properties:
        bug: {type: boolean}
      required: [bug]
    checks:
      - {at: .bug, equals: "{{ bug }}"}
