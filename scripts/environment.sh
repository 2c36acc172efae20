# shellcheck shell=bash
# Sourced by the other scripts: creates the pinned environment and builds inside it.
# Everything here writes to stderr, since stdout belongs to the command that follows.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${STRIDEFUZZ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stridefuzz}
manager=$(type -P micromamba mamba conda | head -n 1) || true
manager=${manager:-${MAMBA_EXE:-${CONDA_EXE:-}}}

# Named after its contents, so that checkouts share it and a changed pin makes a new one.
toolchain=conda
prefix=$cache/env-$(sha256sum <"$root/environment.yml" | cut -c1-12)
if [ -z "$manager" ] && [ ! -e "$prefix/.complete" ]; then
  toolchain=venv
  prefix=$cache/venv-$(sha256sum <"$root/requirements.txt" | cut -c1-12)
fi

fail() {
  echo "stridefuzz: $*" >&2
  exit 3
}

has_header() {
  echo "#if !__has_include(<$1>)"$'\n#error\n#endif' | "${CXX:-g++}" -E -x c++ - &>/dev/null
}

build_packages=(libcli11-dev:CLI/CLI.hpp nlohmann-json3-dev:nlohmann/json.hpp libsqlite3-dev:sqlite3.h)

# require_packages PACKAGE:HEADER... names, in Debian's terms, all that the road without conda lacks.
require_packages() {
  local missing=() need
  type -P "${CXX:-g++}" >/dev/null || missing+=(g++)
  python3 -c 'import ensurepip' &>/dev/null || missing+=(python3-venv)
  [ -e "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null)/Python.h" ] || missing+=(python3-dev)
  for need; do
    has_header "${need#*:}" || missing+=("${need%%:*}")
  done
  [ ${#missing[@]} -eq 0 ] || fail "without micromamba, mamba or conda, this needs: sudo apt-get install ${missing[*]}"
}

create_environment() {
  local packages
  [ $toolchain = conda ] || require_packages "${build_packages[@]}"
  echo "stridefuzz: creating the toolchain in $prefix" >&2
  rm -rf "$prefix"
  if [ $toolchain = conda ]; then
    mapfile -t packages < <(sed -n '/^dependencies:/,$s/^  - //p' "$root/environment.yml")
    "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "${packages[@]}" >&2 || fail "$manager could not create the environment"
  else
    python3 -m venv "$prefix" >&2 || fail "python3 could not create a virtual environment"
    "$prefix/bin/pip" install --quiet --requirement "$root/requirements.txt" >&2 || fail "pip could not fill the environment"
  fi
  touch "$prefix/.complete"
}

# conda-forge's PyTorch keeps Sleef in a library of its own, so Inductor's probe for vector instructions fails, and
# it writes scalar code. A wheel has Sleef inside. The probe's success is remembered in Inductor's cache, where it
# would mislead other Pythons, so this one gets a cache of its own.
let_inductor_vectorize() {
  local packages=("$prefix"/lib/python3.??/site-packages)
  local file=${packages[0]}/stridefuzz-sleef.pth
  [ ! -e "$file" ] || return 0
  echo 'import ctypes, os, sys; ctypes.CDLL(sys.base_prefix + "/lib/libsleef.so", ctypes.RTLD_GLOBAL);' \
    'os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", (os.getenv("TMPDIR") or "/tmp") + f"/torchinductor_stridefuzz_{os.getuid()}")' >"$file.$$"
  mv "$file.$$" "$file"
}

enter_environment() {
  if [ ! -e "$prefix/.complete" ]; then
    mkdir -p "$cache" || fail "cannot create $cache; set STRIDEFUZZ_CACHE to a writable folder"
    (
      flock 9
      [ -e "$prefix/.complete" ] || create_environment
    ) 9>"$prefix.lock" || exit 3
  fi
  [ $toolchain != conda ] || let_inductor_vectorize
  export STRIDEFUZZ_PREFIX=$prefix
  export PATH=$prefix/bin:$PATH
  export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache}
  export CCACHE_DEPEND=1 # A miss then costs no extra run of the preprocessor.
  unset CCACHE_BASEDIR # A precompiled header names its checkout, so no other checkout may get it from the cache.
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# fetch_packages VARIABLE FILE: installs what FILE requires into a folder of its own, and names that in $VARIABLE.
fetch_packages() {
  local folder
  folder=$prefix-tests-$(sha256sum <"$root/$2" | cut -c1-12)
  export "$1=$folder/site-packages"
  (
    flock 9
    [ ! -e "$folder/.complete" ] || exit 0
    rm -rf "$folder"
    python -m pip install --quiet --root-user-action ignore --target "$folder/site-packages" \
      --requirement "$root/$2" >&2 || fail "pip could not install $2"
    touch "$folder/.complete"
  ) 9>"$folder.lock" || exit 3
}

fetch_test_packages() {
  fetch_packages STRIDEFUZZ_TEST_PACKAGES requirements-test.txt
  fetch_packages STRIDEFUZZ_TEST_TRITON requirements-triton.txt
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
  local setup choice=(--preset "$preset")
  if [ $toolchain = venv ]; then
    choice=(--preset system -B "$folder" -G Ninja -DPython3_EXECUTABLE="$prefix/bin/python")
    if has_header gmock/gmock.h && has_header rapidcheck.h; then choice+=(-DSTRIDEFUZZ_TESTS=ON); fi
  fi
  setup="$prefix $root ${choice[*]} $(sha256sum <"$root/CMakePresets.json")"
  [ "$(cat "$folder/.configured" 2>/dev/null)" != "$setup" ] || return 0
  cmake -S "$root" "${choice[@]}" --fresh --log-level=WARNING >&2 || fail "CMake failed"
  echo "$setup" >"$folder/.configured"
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
