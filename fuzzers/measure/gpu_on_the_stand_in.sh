#!/usr/bin/env bash
# Runs scripts/gpu, with these arguments, against the stand-in of build/release or $STRIDEFUZZ_BUILD.
# The script gets a build folder of links, among which this file mocks what only a GPU host has.
set -euo pipefail
self=$(readlink -f "${BASH_SOURCE[0]}")
root=$(dirname "$self")/../..

case $(basename "$0") in
  compute-sanitizer) # Whatever the tool, it knows only of the stand-in's faults.
    while [[ $1 = --* ]]; do shift 2; done
    export STAND_IN_REPORT=$STRIDEFUZZ_BUILD/faults
    : >"$STAND_IN_REPORT"
    status=0
    "$@" || status=$?
    sed 's/.*illegal memory access.*/Invalid __global__ read, says a mock/' "$STAND_IN_REPORT"
    [ ! -s "$STAND_IN_REPORT" ] || status=1
    exit $status
    ;;
  stridefuzz)
    if [[ " $* " = *" torch:inductor "* ]]; then
      set -- "${@/#torch:inductor/torch:aot_eager}"
      set -- "${@/#cuda/cpu}"
    fi
    exec "$REAL_BUILD/bin/stridefuzz" "$@"
    ;;
  python3)
    [[ $1 != *.py ]] || set -- "$root/fuzzers/measure/stand_in/without_a_gpu.py" "$@"
    PATH=${PATH#*:} exec python3 "$@"
    ;;
  cmake) PATH=${PATH#*:} exec cmake "${@/#"$STRIDEFUZZ_BUILD"/$REAL_BUILD}" ;;
esac

REAL_BUILD=$(readlink -f "${STRIDEFUZZ_BUILD:-$root/build/release}")
STRIDEFUZZ_BUILD=$(mktemp -d)
trap 'rm -rf "$STRIDEFUZZ_BUILD"' EXIT
mkdir "$STRIDEFUZZ_BUILD/bin"
ln -s "$REAL_BUILD/fuzzers" "$STRIDEFUZZ_BUILD"
ln -s "$REAL_BUILD/bin/engine_times" "$STRIDEFUZZ_BUILD/bin"
for mock in compute-sanitizer stridefuzz python3 cmake; do ln -s "$self" "$STRIDEFUZZ_BUILD/bin/$mock"; done
export REAL_BUILD STRIDEFUZZ_BUILD
PATH=$STRIDEFUZZ_BUILD/bin:$PATH LD_LIBRARY_PATH=$REAL_BUILD/fuzzers/stand_in STRIDEFUZZ_NVRTC=libcuda.so.1 "$root/scripts/gpu" "$@"
