# Copy this to .github/workflows. Set the variable AGENTBATCH_GIT to the URL
# of your clone of agentbatch, and the key as a secret.
name: sweep
on: workflow_dispatch

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - env:
          URL: ${{ vars.AGENTBATCH_GIT }}
        run: git clone --depth 1 "$URL" source && GOBIN=$PWD go install -C source ./cmd/agentbatch
      - uses: actions/upload-artifact@v4
        with: {name: program, path: agentbatch}

  shard:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix: {shard: [1, 2, 3, 4]}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with: {name: program, path: "${{ runner.temp }}"}
      - run: chmod +x "$RUNNER_TEMP/agentbatch" && npm install --global @anthropic-ai/claude-code
      - name: Run a share, and leave the gate to the whole
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          "$RUNNER_TEMP/agentbatch" run evals/sweep.yaml --shard "$SHARD" --out run || test -f run/manifest.json
      - uses: actions/upload-artifact@v4
        with: {name: "shard-${{ matrix.shard }}", path: run}

  merge:
    needs: shard
    if: ${{ !cancelled() }} # so that it names the shards that are missing
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
      - run: chmod +x program/agentbatch && program/agentbatch merge shard-* --out run
      - if: always() && hashFiles('run/manifest.json') != ''
        run: program/agentbatch report run --format markdown >> "$GITHUB_STEP_SUMMARY"
