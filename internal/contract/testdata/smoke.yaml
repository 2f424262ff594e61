# An array with an optional property, so that the real service judges the adapted schema.
jobs:
  - id: smoke
    provider: echo
    prompt: List the first two prime numbers.
    timeout: 3m
    schema:
      type: array
      minItems: 2
      items:
        type: object
        properties:
          prime: {type: integer, minimum: 2, maximum: 3}
          note: {type: string}
        required: [prime]
