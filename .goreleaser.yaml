version: 2
builds:
  - &build
    id: agentbatch
    main: ./cmd/agentbatch
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
  - <<: *build
    id: agentbatch-temporal
    main: ./cmd/agentbatch-temporal
    binary: agentbatch-temporal
archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [README.md, CHANGELOG.md, docs, examples]
