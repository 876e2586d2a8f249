#!/usr/bin/env bash
# Follows the recipe in an adapter's manifest, with uv or conda. docs/adapters.md describes recipes.
#   installer.sh resolve PLACE VERSION INSTALLER PACKAGE [WORD]...   Prints the release's own version.
#   installer.sh create PLACE VERSION INSTALLER PACKAGE [WORD]...    Installs that release in PLACE.
# An empty VERSION is the newest. The caller locks, marks and clears PLACE.
#
# This is a script so that tools/install-engines can use it before archreg is built, and so that an
# engine from conda-forge needs no Python.
set -euo pipefail
shopt -s inherit_errexit

fail() {
  echo "error: $*" >&2
  exit 1
}

# uv reads none of pip's settings, which is where most hosts name their mirror.
adopt_pip_settings() {
  local file listing own_index=${UV_DEFAULT_INDEX-}${UV_INDEX-}${UV_INDEX_URL-}
  for file in "${UV_CONFIG_FILE-}" "${XDG_CONFIG_HOME:-${HOME-}/.config}/uv/uv.toml" /etc/uv/uv.toml; do
    if grep -Eqs '^(\[\[index]]|(no-|extra-)?index(-url)? *=)' "$file"; then own_index=$file; fi
  done
  listing=$(python3 -m pip config list 2>/dev/null) || true
  pip_setting() {
    local variable=PIP_${1^^} section value items
    variable=${variable//-/_}
    value=${!variable-}
    for section in install global; do
      [ -n "$value" ] || value=$(sed -n "s/^$section\.$1='\(.*\)'\$/\1/p" <<<"$listing")
    done
    value=${value//\\n/ }
    read -ra items <<<"${value//$'\n'/ }"
    echo "${items[*]}"
  }
  adopt() {
    local value
    value=$(pip_setting "$2")
    [ -n "${!1-}" ] || [ -z "$value" ] || export "$1=$value"
  }
  if [ -z "$own_index" ]; then
    adopt UV_INDEX_URL index-url
    adopt UV_EXTRA_INDEX_URL extra-index-url
    if [[ $(pip_setting no-index) =~ ^(1|[Tt]rue|yes|on)$ ]]; then
      index_options=(--no-index)
      [ -n "${UV_FIND_LINKS-}" ] || UV_FIND_LINKS=$(pip_setting find-links | tr ' ' ,)
      export UV_FIND_LINKS
    fi
  fi
  adopt UV_INSECURE_HOST trusted-host
  adopt SSL_CERT_FILE cert
  [ -n "${https_proxy-}${HTTPS_PROXY-}${all_proxy-}" ] || adopt ALL_PROXY proxy
}

# prepare_uv FOLDER sets $uv and $python. Where PATH has no recent uv, one is kept in FOLDER.
prepare_uv() {
  python=${UV_PYTHON:-python3}
  index_options=()
  adopt_pip_settings
  [ -n "${SSL_CERT_FILE-}" ] || [ -z "${REQUESTS_CA_BUNDLE-}" ] || export SSL_CERT_FILE=$REQUESTS_CA_BUNDLE
  [ -n "${UV_NATIVE_TLS-}${UV_SYSTEM_CERTS-}" ] || export UV_NATIVE_TLS=1
  export UV_HTTP_TIMEOUT=${UV_HTTP_TIMEOUT:-300}
  unset UV_SYSTEM_PYTHON

  local told
  for uv in "$(type -P uv)" "$1/uv/bin/uv"; do
    # An older one does not tell when a release was uploaded.
    if told=$("$uv" --version 2>/dev/null) && ! is_before "${told#uv }" 0.7; then return 0; fi
  done
  echo "Fetching uv with pip" >&2
  local draft=$1/uv/draft pip=(python3 -m pip)
  rm -rf "$draft"
  if ! "${pip[@]}" --version &>/dev/null; then
    pip=("$draft/venv/bin/pip")
    if ! python3 -m venv "$draft/venv" >&2; then
      rm -rf "$draft"
      fail "this needs uv 0.7 or later on PATH, or a python3 with pip or venv to fetch it"
    fi
  fi
  # The program stands alone, so one rename puts it in place.
  local status=0
  PIP_REQUIRE_VIRTUALENV=0 PIP_USER=0 "${pip[@]}" install --quiet --disable-pip-version-check \
    --only-binary uv --target "$draft/package" uv >&2 &&
    mkdir -p "${uv%/*}" && mv "$draft/package/bin/uv" "$uv" || status=$?
  rm -rf "$draft"
  [ $status = 0 ] || fail "pip could not fetch uv; put version 0.7 or later on PATH"
}

# from_conda_forge PLACE [OPTION]... SPECIFICATION...
from_conda_forge() {
  local tool
  tool=$(type -P micromamba || type -P mamba || type -P conda) ||
    fail "conda-forge's builds need micromamba, mamba or conda on PATH"
  "$tool" create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

is_before() {
  [ "$1" != "$2" ] && printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet
}

# Sorts a recipe's words into the installer's options, further requirements, and those for this script.
read_words() {
  options=() requirements=() build='*' drops_local_versions= alias=
  local word
  for word in "${words[@]}"; do
    case $word in
      --before=*)
        word=${word#*=}
        if [ -n "$version" ] && is_before "$version" "${word%%:*}"; then requirements+=("${word#*:}"); fi ;;
      --build=*) build=${word#*=} ;;
      --alias=*) alias=${word#*=} ;;
      --drop-local-versions) drops_local_versions=1 ;;
      -*) options+=("$word") ;;
      *) requirements+=("$word") ;;
    esac
  done
}

# Sets $version, and $released to the time of its last upload, if the index tells.
find_uv_release() {
  local lock option sources=()
  prepare_uv "${place%/*}"
  read_words
  # Leave to take pre-releases is for what an engine needs, and not for the choice of the newest.
  for option in "${options[@]}"; do [[ $option == --prerelease* ]] || sources+=("$option"); done
  lock=$("$uv" pip compile - --python "$python" --no-deps --only-binary "$package" \
    --format pylock.toml "${index_options[@]}" "${sources[@]}" <<<"$package${version:+==$version}")
  version=$(sed -n 's/^version = "\(.*\)"$/\1/p' <<<"$lock")
  released=$(grep -oE 'upload-time = [0-9-]+' <<<"$lock" | sort | tail -n 1) || true
  released=${released##* }
}

resolve_with_uv() {
  find_uv_release
  echo "$version"
}

# An old release does not bound all that it needs from above, and breaks with what came later.
# Two weeks take in the quick repairs that follow a release. Arguments: the command that installs.
install_as_released() {
  local trial dated=()
  if [ -n "${UV_EXCLUDE_NEWER-}" ]; then
    :
  elif [ -z "$released" ]; then
    echo "note: the index gives no upload times, so $package gets the newest dependencies that it allows" >&2
  else
    dated=(--exclude-newer "$(date -u -d "$released + 14 days" +%FT%TZ)")
    if ! trial=$("$@" "${dated[@]}" --dry-run 2>&1); then
      [[ $trial == *"No solution found"* ]] || { echo "$trial" >&2 && exit 1; }
      echo "note: the index lacks the dependencies of $released, so $package gets the newest that it allows" >&2
      dated=()
    fi
  fi
  # The longest step is one that uv does not announce.
  "$@" "${dated[@]}" 2>&1 | sed --unbuffered 's/^Installed .*/&; compiling bytecode/' >&2
}

# add_alias PLACE PACKAGE NAME[+LOCAL] gives the package's metadata a second name.
add_alias() {
  "$1/bin/python" -I - "${@:2}" <<'END'
import importlib.metadata, pathlib, sys
package, (name, plus, local) = importlib.metadata.distribution(sys.argv[1]), sys.argv[2].partition("+")
version = package.version.partition("+")[0] + plus + local
folder = pathlib.Path(package.locate_file(f"{name}-{version}.dist-info"))
if not folder.exists():
    folder.mkdir()
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (folder / "RECORD").write_text(f"{folder.name}/METADATA,,\n{folder.name}/RECORD,,\n")
END
}

create_with_uv() {
  find_uv_release
  read_words
  "$uv" venv --quiet --no-project --python "$python" "$place"
  echo "Choosing the dependencies" >&2
  # A confined rehearsal cannot write bytecode, and would compile the engine each time.
  local install=("$uv" pip install --python "$place/bin/python" --compile-bytecode
    --only-binary "$package" "${index_options[@]}" "${options[@]}")
  metadata() { "$place/bin/python" -I -c "import sys, importlib.metadata as m; $1" "$package"; }

  if [ -n "$drops_local_versions" ]; then
    "${install[@]}" --no-deps "$package==$version"
    metadata 'print(*m.requires(sys.argv[1]) or (), sep="\n")' |
      sed -E 's/(==[0-9][0-9a-z.]*)\+[0-9a-z.]+/\1/' >"$place/requirements.txt"
    install_as_released "${install[@]}" --requirement "$place/requirements.txt" "${requirements[@]}"
  else
    install_as_released "${install[@]}" "$package==$version" "${requirements[@]}"
  fi
  local found
  found=$(metadata 'print(m.version(sys.argv[1]))') || fail "uv ended well, but $package is not there"
  [ "$found" = "$version" ] || fail "uv installed $package $found, and not $version"
  [ -z "$alias" ] || add_alias "$place" "$package" "$alias"
}

resolve_with_conda() {
  local plan
  read_words
  if [ -z "$version" ]; then
    local trial=(from_conda_forge "$place" --dry-run "${options[@]}")
    if ! plan=$("${trial[@]}" --json "$package=*=$build"); then
      "${trial[@]}" "$package=*=$build" >&2  # This tells the reason in words.
      fail "$plan"
    fi
    # Each of the three programs names a package somewhere as NAME-VERSION-BUILD.
    [[ $plan =~ \""$package"-([0-9][^-\"]*)-[^-\"]+\" ]] || fail "the plan of the install lacks $package"
    version=${BASH_REMATCH[1]}
  fi
  echo "$version"
}

create_with_conda() {
  version=$(resolve_with_conda)
  read_words
  from_conda_forge "$place" "${options[@]}" "$package=$version=$build" "${requirements[@]}"
  local records=("$place/conda-meta/$package-$version"-*.json)
  [ -e "${records[0]}" ] || fail "conda ended well, but $package $version is not there"
}

follow_recipe() {
  local action=$1 place=$2 version=$3 installer=$4 package=$5 words=("${@:6}")
  # A project in the user's folder is not to lend its overrides, its Python or its modules.
  cd /
  "${action}_with_$installer"
}

[ "${BASH_SOURCE[0]}" != "$0" ] || follow_recipe "$@"
