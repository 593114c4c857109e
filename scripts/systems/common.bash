# shellcheck shell=bash
# Shared by the scripts that take the tests to other systems.

# shellcheck source=scripts/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/../common.bash"
checkout=$(dirname "$scripts")
# Downloads are large and do not depend on the checkout, so they are kept outside it.
cache=${READSHIM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/readshim}
export checkout cache PATH="$PATH:/usr/sbin:/sbin"

# Ends the script with the status that means "this machine cannot host it".
skip() {
  echo "Skipped: $*"
  exit 77
}

require_mounts() {
  ((EUID == 0)) || skip "mounting needs root"
  unshare -m true 2>/dev/null || skip "this machine allows no mount namespace"
}

# conda_packages NAME PACKAGE...: installs them from conda-forge, and sets `env` to their folder.
conda_packages() {
  [[ $(uname -m) == x86_64 ]] || skip "these packages are for x86-64"
  command -v micromamba >/dev/null || skip "$1 comes from conda-forge, and micromamba is not installed"
  # The folder's name follows the list, so that a changed list is installed anew.
  local prefix
  prefix=$cache/$1-$(cksum <<<"${*:2}" | cut -d' ' -f1)
  env=$prefix/env
  make_once "$prefix" micromamba create --quiet --yes --root-prefix "$cache/conda" --prefix "$env" \
    --override-channels --channel conda-forge "${@:2}"
}

# Prints a filter for the tests of tests/unit.
unit_tests() { sed -n 's/^TEST[_F]*(\(\w*\),.*/\1.*/p' "$checkout"/tests/unit/*.cpp | sort -u | paste -sd:; }

# make_once FOLDER COMMAND...: runs COMMAND in a new FOLDER, unless an earlier run has finished there.
make_once() {
  local folder=$1
  shift
  mkdir -p "$(dirname "$folder")"
  (
    flock 9
    [[ ! -e $folder.done || ! -d $folder ]] || exit 0
    rm -rf --one-file-system "$folder.done" "$folder"
    mkdir "$folder"
    cd "$folder" || exit
    "$@"
    touch "$folder.done"
  ) 9>"$folder.lock"
}
