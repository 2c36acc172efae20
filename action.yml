name: stridefuzz
description: Sets up stridefuzz from a cache, and gates a compiler pass with it.

inputs:
  pass:
    description: The pass, as for `stridefuzz gate --pass`. Without it or `arguments`, stridefuzz is only put on the PATH.
    default: ""
  arguments:
    description: More arguments of `stridefuzz gate`, with quotes around those that have spaces.
    default: ""
  name:
    description: The name of the artifact and the category of the alerts. Each gate of a workflow needs its own.
    default: stridefuzz-gate

runs:
  using: composite
  steps:
    # The key follows stridefuzz's own files, so one entry serves every commit of the project that uses it.
    - id: keys
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "toolchain=stridefuzz-$(sha256sum <environment.yml | cut -c1-12)" >>"$GITHUB_OUTPUT"
        sources=$(find cmake corpus engine fuzzers oracle repro support -type f -print0 | sort -z | xargs -0 cat | sha256sum)
        echo "sources=${sources:0:12}" >>"$GITHUB_OUTPUT"

    # GITHUB_PATH puts a folder first, where scripts/test would hide the system's test.
    - shell: bash
      run: |
        mkdir -p "$RUNNER_TEMP/stridefuzz-bin"
        ln -sf "$GITHUB_ACTION_PATH/scripts/stridefuzz" "$RUNNER_TEMP/stridefuzz-bin"
        echo "$RUNNER_TEMP/stridefuzz-bin" >>"$GITHUB_PATH"

    - id: restore
      uses: actions/cache/restore@v6
      with:
        path: ~/.cache/stridefuzz
        key: ${{ steps.keys.outputs.toolchain }}-${{ steps.keys.outputs.sources }}
        restore-keys: ${{ steps.keys.outputs.toolchain }}-

    - shell: bash
      run: stridefuzz --version

    # Before the gate, so that a failing one keeps its build too.
    - if: steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ~/.cache/stridefuzz
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - id: gate
      if: inputs.pass != '' || inputs.arguments != ''
      shell: bash
      env:
        PASS: ${{ inputs.pass }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        flags=(--out stridefuzz-gate)
        [ -z "$PASS" ] || flags+=(--pass "$PASS")
        [[ $ARGUMENTS == *--seed[\ =]* ]] || flags+=(--seed "$GITHUB_RUN_NUMBER")
        [[ $ARGUMENTS == *--jobs* ]] || flags+=(--jobs "$(nproc)")
        # On a pull request HEAD is the merge, and its first parent the base.
        if git diff HEAD^1 HEAD >"$RUNNER_TEMP/change.diff"; then flags+=(--diff "$RUNNER_TEMP/change.diff"); fi
        mapfile -d '' words < <(xargs --no-run-if-empty printf '%s\0' <<<"$ARGUMENTS")
        wait $!
        stridefuzz gate "${flags[@]}" "${words[@]}"

    - if: always() && hashFiles('stridefuzz-gate/summary.md') != ''
      shell: bash
      run: cat stridefuzz-gate/summary.md >>"$GITHUB_STEP_SUMMARY"

    - if: always() && hashFiles('stridefuzz-gate/gate.sarif') != ''
      uses: github/codeql-action/upload-sarif@v4
      # A private repository may have no code scanning, and that is not the pass's fault.
      continue-on-error: true
      with:
        sarif_file: stridefuzz-gate/gate.sarif
        category: ${{ inputs.name }}

    - if: always() && hashFiles('stridefuzz-gate/summary.md') != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}
        path: stridefuzz-gate
