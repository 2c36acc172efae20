#!/usr/bin/env bash
# [SEED=N] engine_mutants.sh [SECONDS [MUTANT...]]   Gives each of 80 one-line mutations of the engine a fuzz run of its own.
#
# A mutant is named by a hash of the seed, its file, its line's text and its rule. Those with the lowest names are
# taken, so an edit elsewhere does not change the choice. They are built in a copy, under build/engine-mutants.
set -euo pipefail
seed=${SEED:-1} count=80 seconds=${1:-20}
files=(symbolic/overlap.cpp trace/strides.cpp ops/view_layouts.cpp analysis/signature.cpp symbolic/shapes.cpp
  passes/reinplace.cpp passes/fuse.cpp autograd/partition.cpp)
rules=('s/ < / <= /' 's/ <= / < /' 's/ > / >= /' 's/ >= / > /' 's/ == / != /' 's/ != / == /' 's/ && / || /' 's/ \|\| / \&\& /'
  's/ \+ / - /' 's/ - / + /' 's/ \* / + /' 's/([( ])!([a-z])/\1\2/' 's/^( *)if \((.*\) [^{]*;)$/\1if (false \&\& \2/')

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
copy=$checkout/build/engine-mutants
mkdir -p "$copy"
git -C "$checkout" ls-files -z | tar -C "$checkout" --null -T - -c | tar -C "$copy" -x
# shellcheck source=scripts/environment.sh
source "$copy/scripts/environment.sh"
enter_environment
cd "$copy"
touch "${files[@]/#/engine/}" # One may still be built from a mutation that was cut short.
configure release
cmake -DSTRIDEFUZZ_UNITY=OFF --log-level=WARNING build/release >&2 # Each mutant changes one file.
build release stridefuzz

# Prints the name, file, line and rule of each mutation, with tabs between.
candidates() {
  local file rule line text
  for file in "${files[@]/#/engine/}"; do
    for rule in "${rules[@]}"; do
      sed -En "/^ *(\/\/|#)/d; $rule; T; =" "$file" | while read -r line; do
        text=$(sed -n "${line}p" "$file")
        printf '%.6s\t%s\t%s\t%s\n' "$(sha256sum <<<"$seed $file $text $rule")" "$file" "$line" "$rule"
      done
    done
  done | sort -u -k1,1
}

# Fails if the mutant does not compile.
try() {
  local name=$1 file=$2 line=$3 status=0 outcome=killed begun
  sed -Ei "$line$4" "$file"
  ninja -C build/release stridefuzz &>/dev/null || return 1
  begun=$SECONDS
  rm -rf build/out
  build/release/bin/stridefuzz fuzz --time "$seconds" --seed 1 --max-findings 1 --timeout 5 --out build/out &>/dev/null || status=$?
  [ $status = 1 ] || outcome="status $status"
  [ $status != 0 ] || outcome=survived
  # shellcheck disable=SC2016 # Backticks for Markdown.
  printf '| %s | %s:%s | `%s` | %s | %s |\n' "$name" "${file#engine/}" "$line" \
    "$(sed -n "$line{s/^ *//; s/|/\\\\|/g; p}" "$file")" "$outcome" $((SECONDS - begun))
}

printf '| Mutant | Where | The line, as mutated | Outcome | Seconds |\n| --- | --- | --- | --- | --: |\n'
while IFS=$'\t' read -r -u 3 name file line rule && [ $count -gt 0 ]; do
  [ $# -le 1 ] || [[ " ${*:2} " = *" $name "* ]] || continue
  cp "$file" build/original
  if try "$name" "$file" "$line" "$rule"; then count=$((count - 1)); fi
  cp build/original "$file"
done 3< <(candidates)
