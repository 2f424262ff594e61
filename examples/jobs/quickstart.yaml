# Three questions, each answered as JSON that must fit a schema.
#
# The provider is `echo`, a stand-in that calls no model and costs nothing: it
# prints the reply below. To ask a real agent, add `--provider claude`.
name: quickstart

jobs:
  - id: capitals
    provider: echo
    prompt: "What is the capital of {{ country }}?"
    cases:
      - {id: fr, country: France, capital: Paris}
      - {id: jp, country: Japan, capital: Tokyo}
      - {id: ke, country: Kenya, capital: Nairobi}
    schema:
      type: object
      properties:
        capital: {type: string}
      required: [capital]
    checks:
      - {at: .capital, equals: "{{ capital }}"}
    options:
      echo:
        reply: '{"capital": "{{ capital }}"}'
