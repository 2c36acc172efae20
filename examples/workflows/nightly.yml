# Copy this to .github/workflows/ of a project that has stridefuzz as a submodule.
name: Nightly fuzzing

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read

# Two nights must not start from the same state.
concurrency: nightly

jobs:
  night:
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: true

      - uses: ./stridefuzz

      # The state is an artifact, since a cache may be dropped at any time. It is packed, since names may hold anything.
      # Marks are left out of it: commit them in nights/marks.
      - name: Fetch the last state
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          last=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=state" \
            --jq "[.artifacts[] | select(.expired == false and .workflow_run.head_branch == env.GITHUB_REF_NAME and .workflow_run.head_repository_id == .workflow_run.repository_id)][0].workflow_run.id // empty")
          if [ -n "$last" ]; then
            gh run download "$last" --name state
            tar -xf state.tar
          fi

      - name: Fuzz
        id: fuzz
        timeout-minutes: 300
        run: stridefuzz nightly --state nights --time 14400 --jobs "$(nproc)"

      - name: Pack the state
        id: pack
        if: always() && steps.fuzz.outcome != 'skipped'
        run: |
          tar -cf state.tar --exclude .scratch --exclude nights/marks nights
          cat nights/report/summary.md >> "$GITHUB_STEP_SUMMARY" || true

      - uses: actions/upload-artifact@v7
        if: always() && steps.pack.outcome == 'success'
        with:
          name: state
          path: state.tar

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: |
            nights/report
            nights/findings
