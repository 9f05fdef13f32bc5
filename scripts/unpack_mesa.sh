#!/usr/bin/env bash
# Unpacks RADV from Debian's archive into a folder, for `egb capture --mesa FOLDER`.
# It needs no root, and changes neither the system's Mesa nor apt's sources.
#
#   unpack_mesa.sh FOLDER [25]   Mesa 25.0 and its drm-shim, from Debian 12's backports. They use the libraries of the
#                                system's Mesa.
#   unpack_mesa.sh FOLDER 26     The Mesa of Debian's unstable suite, 26 or later, with its drm-shim and every library
#                                that they need, glibc too.
set -euo pipefail

usage() {
    echo "usage: unpack_mesa.sh FOLDER [25 | 26]" >&2
    exit 2
}

(($# == 1 || $# == 2)) || usage
case ${2:-25} in
25) suite=bookworm-backports ;;
26) suite=sid ;;
*) usage ;;
esac
folder=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# shellcheck disable=SC2016 # apt fills this in
mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
    awk '$1 ~ /^(bookworm|trixie|forky|sid|stable|testing|unstable)$/ && !seen++ { print $2 }')
key=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$key] ${mirror:?apt has no source for Debian} $suite main" >sources.list
mkdir -p lists/partial
touch status # with nothing installed, apt names every dependency
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o Acquire::Languages=none
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
    -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
packages="mesa-vulkan-drivers mesa-drm-shim libdrm2 libdrm-amdgpu1"
if [[ $suite == sid ]]; then
    packages=$("${apt[@]}" --simulate --no-install-recommends install mesa-vulkan-drivers mesa-drm-shim |
        awk '$1 == "Inst" { print $2 }')
fi
# shellcheck disable=SC2086 # a list of names
"${apt[@]}" download -t "$suite" $packages
mkdir -p "$folder"
for package in *.deb; do
    dpkg -x "$package" "$folder"
done
