# shellcheck shell=bash
# Sourced by the other scripts: creates the pinned environment and builds inside it.
# Everything here writes to stderr, since stdout belongs to the command that follows.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${STRIDEFUZZ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stridefuzz}
# Named after its contents, so that checkouts share it and a changed pin makes a new one.
prefix=$cache/env-$(sha256sum <"$root/environment.yml" | cut -c1-12)

fail() {
  echo "stridefuzz: $*" >&2
  exit 3
}

create_environment() {
  local manager
  manager=$(type -P micromamba mamba conda | head -n 1) || true
  manager=${manager:-${MAMBA_EXE:-${CONDA_EXE:-}}}
  [ -n "$manager" ] || fail "the toolchain comes from conda-forge: install micromamba, mamba or conda"

  local packages
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^  - //p' "$root/environment.yml")
  echo "stridefuzz: creating the toolchain in $prefix" >&2
  rm -rf "$prefix"
  "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}" >&2 || fail "$manager could not create the environment"
  touch "$prefix/.complete"
}

enter_environment() {
  if [ ! -e "$prefix/.complete" ]; then
    mkdir -p "$cache" || fail "cannot create $cache; set STRIDEFUZZ_CACHE to a writable folder"
    (
      flock 9
      [ -e "$prefix/.complete" ] || create_environment
    ) 9>"$prefix.lock" || exit 3
  fi
  export STRIDEFUZZ_PREFIX=$prefix
  export PATH=$prefix/bin:$PATH
  export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache}
  export CCACHE_BASEDIR=$root
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# in_build_folder PRESET COMMAND...: one at a time, and with $preset and $folder set.
in_build_folder() {
  local preset=$1 folder=$root/build/$1
  shift
  mkdir -p "$folder" || fail "cannot create $folder"
  (
    flock 9
    unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS # They belong to the user's toolchain, not to this one.
    "$@"
  ) 9>"$folder/.lock" || exit 3
}

run_cmake() {
  [ "$(cat "$folder/.configured" 2>/dev/null)" != "$prefix $root" ] || return 0
  cmake -S "$root" --preset "$preset" --fresh --log-level=WARNING >&2 || fail "CMake failed"
  echo "$prefix $root" >"$folder/.configured"
}

run_ninja() {
  [[ $(ninja -C "$folder" -n "$@" 2>&1) != *"no work to do"* ]] || return 0
  ninja -C "$folder" -j "$(nproc)" "$@" >&2 || fail "the build failed"
}

# configure PRESET and build PRESET [TARGET...] are silent when there is nothing to do.
configure() {
  in_build_folder "$1" run_cmake
}

build() {
  configure "$1"
  in_build_folder "$1" run_ninja "${@:2}"
}
