# shellcheck shell=bash
# Shared by tests/run, benchmarks/run and .ci/run: installs what is missing, and builds.
# Everything here prints to standard error, so that a program's own output can be piped.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
compiler=${CXX:-c++}

# On a miss, ccache would otherwise preprocess each file an extra time.
export CCACHE_DEPEND=1

# A compile takes up to a gigabyte, so memory limits the jobs as well as CPUs do.
default_jobs() {
  local cpus gigabytes
  cpus=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
  gigabytes=$(awk '/^MemTotal/ { print int($2 / 1048576) + 1 }' /proc/meminfo 2>/dev/null) || true
  echo $((cpus < ${gigabytes:-cpus} ? cpus : ${gigabytes:-cpus}))
}
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(default_jobs)}

# A need is PROGRAM=PACKAGE, HEADER=PACKAGE or /FILE-PATTERN=PACKAGE, with Debian's package names.
is_present() {
  case $1 in
    /*) compgen -G "$1" >/dev/null ;;
    *.h | *.hpp)
      printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
        "${host_compiler:-$compiler}" -std=c++20 -x c++ -E - >/dev/null 2>&1
      ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

missing_packages() {
  local need
  for need; do is_present "${need%%=*}" || echo "${need#*=}"; done
}

apt_install() {
  local as_root=()
  command -v apt-get >/dev/null || return 1
  if ((EUID != 0)); then
    command -v sudo >/dev/null || return 1
    as_root=(sudo)
  fi
  echo "Installing with apt-get: $*" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable source need not stop the rest from serving.
  "${apt[@]}" update </dev/null >&2 || true
  "${apt[@]}" install -y --no-install-recommends "$@" </dev/null >/dev/null
}

# Returns 1, and names the packages, if some are missing and cannot be installed.
provide() {
  local packages
  packages=$(missing_packages "$@")
  # shellcheck disable=SC2086
  [[ -z $packages ]] || apt_install $packages || {
    echo "Please install these, given by their Debian names:" $packages >&2
    return 1
  }
}

provide_basics() {
  if [[ -n ${CXX:-} ]] && ! is_present "$CXX"; then
    echo "CXX is set to \"$CXX\", which is not a program." >&2
    return 1
  fi
  provide "$compiler=g++" cmake=cmake ninja=ninja-build boost/intrusive/list.hpp=libboost-dev "$@"
  provide ccache=ccache || echo "Going on without ccache." >&2
}

provide_replay() {
  provide CLI/CLI.hpp=libcli11-dev archive.h=libarchive-dev nlohmann/json.hpp=nlohmann-json3-dev gzip=gzip
}

provide_model() {
  provide CLI/CLI.hpp=libcli11-dev
  provide '/usr/lib/*/libboost_context.a=libboost-context-dev' ||
    echo "Without it, the cache-line model is left out." >&2
}

provide_clang() {
  provide clang++-19=clang-19 /usr/lib/llvm-19/bin/llvm-symbolizer=llvm-19 \
    /usr/lib/llvm-19/include/c++/v1/vector=libc++-19-dev \
    /usr/lib/llvm-19/include/c++/v1/cxxabi.h=libc++abi-19-dev \
    '/usr/lib/llvm-19/lib/clang/19/lib/*/libclang_rt.fuzzer*=libclang-rt-19-dev'
}

# unpack_packages ARCHITECTURE DIRECTORY PACKAGE... It is for those that would add an architecture to
# the whole system, or push out another version.
unpack_packages() (
  local architecture=$1 target=$2 work=$2.partial package
  [[ ! -d $target ]] || exit 0
  echo "Unpacking for $architecture: ${*:3}" >&2
  rm -rf "$work" && mkdir -p "$work"/{lists,archives}/partial && cd "$work" && touch status
  local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$work" -o "Dir::State::status=$work/status"
    -o "Dir::Cache=$work")
  "${apt[@]}" update </dev/null >&2 || true
  "${apt[@]}" download "${@:3}" </dev/null >&2
  for package in *.deb; do dpkg-deb --extract "$package" tree; done
  # Without the links to shared libraries that were not asked for, the static ones are found.
  find tree -xtype l -delete
  mv tree "$target" && rm -rf "$work"
)

# configure DIRECTORY PRESET [CMAKE FLAGS]
configure() {
  local directory=$1 preset=$2
  shift 2
  cmake -S "$root" -B "$directory" -G Ninja -C "$root/cmake/presets/$preset.cmake" \
    -DCMAKE_CXX_COMPILER="$compiler" --log-level=WARNING "$@" >/dev/null
}

# build DIRECTORY [TARGETS]
build() {
  ninja -C "$1" -j "$jobs" "${@:2}" >&2
}
