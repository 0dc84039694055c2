#!/usr/bin/env bash
# Puts paddlebench on the job's PATH: from a release archive, or else built from this action's source.
set -euo pipefail
[ -n "$VERSION" ] || ! command -v paddlebench || exit 0
folder=$(mktemp -d "$RUNNER_TEMP/paddlebench.XXXXXX")
cd "$folder"
tag=${VERSION:-$ACTION_REF}
release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$tag
download() { curl --fail --silent --show-error --location --retry 3 --output "$1" "$release/$1"; }

if [ -n "$tag" ] && download SHA256SUMS && grep -- "-$(uname -m)-linux\.tar\.gz$" SHA256SUMS >checksum; then
    read -r _ archive <checksum
    download "$archive"
    sha256sum --check checksum || { echo "::error::The archive does not match its checksum." && exit 1; }
    mkdir bin
    tar -xzf "$archive" -C bin --strip-components 1
elif [ -n "$VERSION" ]; then
    echo "::error::The release that \`version\` names has no archive for this runner."
    exit 1
else
    echo "There is no archive of this version, so paddlebench is built from source."
    cargo install --locked --profile dist --path "$GITHUB_ACTION_PATH/cli" --root "$folder" --target-dir "$folder/build"
    rm -rf build
fi
echo "$folder/bin" >>"$GITHUB_PATH"
