# Copy this to .github/workflows/ of a project that has stridefuzz as a submodule, and name your pass.
name: Gate the pass

on:
  pull_request:

permissions:
  contents: read
  security-events: write

env:
  PASS: passes/my_pass.py:my_pass

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true

      # The toolchain and the ccache. The runner's own conda creates them the first time.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/stridefuzz
          key: stridefuzz-${{ hashFiles('stridefuzz/environment.yml') }}-${{ github.sha }}
          restore-keys: stridefuzz-${{ hashFiles('stridefuzz/environment.yml') }}-

      - name: Gate
        run: stridefuzz/scripts/stridefuzz gate --pass "$PASS" --seed "$GITHUB_RUN_NUMBER" --jobs 2 --out gate

      - name: Summarise
        if: always() && hashFiles('gate/summary.md') != ''
        run: cat gate/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: github/codeql-action/upload-sarif@v3
        if: always() && hashFiles('gate/gate.sarif') != ''
        with:
          sarif_file: gate/gate.sarif

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: gate
