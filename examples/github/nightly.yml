# Copy this to .github/workflows. Set the variable AGENTBATCH_GIT to the URL
# of your clone of agentbatch, and the two keys as secrets.
name: nightly
on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:
  pull_request:

permissions:
  contents: read

env:
  SUITE: evals/nightly.yaml

jobs:
  evaluate:
    runs-on: ubuntu-24.04
    timeout-minutes: 90 # longer than the suite's own budget
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - name: Install agentbatch
        env:
          URL: ${{ vars.AGENTBATCH_GIT }}
        run: git clone --depth 1 "$URL" "$RUNNER_TEMP/agentbatch" && go install -C "$RUNNER_TEMP/agentbatch" ./cmd/agentbatch
      - run: agentbatch validate "$SUITE"

      # A pull request stops here, and spends nothing.
      - name: Install the agents
        id: agents
        if: github.event_name != 'pull_request'
        run: |
          npm install --global @anthropic-ai/claude-code @openai/codex
          sudo apt-get update && sudo apt-get install -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 # for Codex's sandbox
      - name: Fetch the last complete run
        if: steps.agents.outcome == 'success'
        uses: actions/cache/restore@v4
        with:
          path: baseline
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - name: Run
        id: run
        if: steps.agents.outcome == 'success'
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          if [ -d baseline ]; then set -- --baseline baseline; fi
          exec agentbatch run "$SUITE" --out run "$@"

      - name: Report
        id: report
        if: always() && hashFiles('run/manifest.json') != ''
        run: |
          agentbatch report run --format markdown >> "$GITHUB_STEP_SUMMARY"
          agentbatch report run -o reports/report.html
          agentbatch report run -o reports/junit.xml
          if jq -e .run.complete run/manifest.json; then
            mkdir -p baseline && cp run/manifest.json baseline/
            echo complete=true >> "$GITHUB_OUTPUT"
          fi
      - if: always() && steps.report.outputs.complete
        uses: actions/cache/save@v4
        with:
          path: baseline
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always() && steps.report.outcome == 'success'
        uses: actions/upload-artifact@v4
        with:
          name: nightly
          path: |
            reports
            run
