# shellcheck shell=bash
# Shared by the scripts in this folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

sanitizer_packages=(clang-22 libclang-rt-22-dev llvm-22)

# Installs whichever of these Debian packages are missing.
install_packages() {
  local package missing=() as_root=()
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Under sudo, runs a command as the user who owns the checkout, so that no file of root's is left
# in it or in their home.
as_owner() {
  if [ "$(id -u)" = 0 ] && [ "${SUDO_UID:-0}" != 0 ] && [ "$(stat -c %u .)" = "$SUDO_UID" ]; then
    runuser -u "$SUDO_USER" -- env HOME="$(getent passwd "$SUDO_UID" | cut -d: -f6)" "$@"
  else
    "$@"
  fi
}

install_build_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu: install the libraries in cmake/dependencies.cmake yourself." >&2
    return
  fi
  # Debian 12's default Boost, 1.74, has no Process v2.
  local boost=
  if grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release; then boost=1.81; fi
  install_packages g++ cmake ninja-build pkg-config "libboost$boost-dev" \
    "libboost-filesystem$boost-dev" libcli11-dev libdw-dev libelf-dev libfmt-dev libgmock-dev \
    libgtest-dev libssl-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev \
    zlib1g-dev libbz2-dev liblzma-dev ca-certificates libcurl4-openssl-dev "$@"
}

# build PRESET [TARGET]...
build() {
  local preset=$1
  shift
  as_owner cmake --preset "$preset" --log-level=WARNING >/dev/null
  as_owner cmake --build --preset "$preset" --parallel "$(nproc)" ${1:+--target "$@"}
}
