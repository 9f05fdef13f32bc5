#!/usr/bin/env bash
# Unpacks Mesa 25.0 from Debian 12's backports into a folder, for `egb capture --mesa FOLDER`.
# It needs no root, and changes neither the system's Mesa nor apt's sources.
set -euo pipefail

folder=$(realpath -m "${1:?usage: unpack_mesa.sh FOLDER}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# shellcheck disable=SC2016 # apt fills this in
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
key=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$key] ${mirror:?apt has no source for Debian 12} bookworm-backports main" >sources.list
mkdir -p lists/partial
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" download -t bookworm-backports mesa-vulkan-drivers libdrm2 libdrm-amdgpu1
mkdir -p "$folder"
for package in *.deb; do
    dpkg -x "$package" "$folder"
done
