#!/usr/bin/env bash
# usage: dist.sh DIR VERSION OS/ARCH...
# Writes an archive for each platform, and their checksums, to DIR. "make dist" runs it.
set -euo pipefail
mkdir -p "$1"
out=$(cd "$1" && pwd) version=$2
shift 2
cd "$(dirname "$0")/.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -f "$out"/nodetrail_*.tar.gz "$out/checksums.txt"

# The same flags as in the Dockerfile.
build() { CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$1" ./cmd/nodetrail; }

build "$stage/host"
mkdir "$stage/completions"
for shell in bash zsh fish; do
  "$stage/host" completion $shell >"$stage/completions/nodetrail.$shell"
done

for platform in "$@"; do
  name=nodetrail_${version}_${platform/\//_}
  GOOS=${platform%/*} GOARCH=${platform#*/} build "$stage/$name/nodetrail"
  cp -R ./*.md docs "$stage/completions" "$stage/$name"
  COPYFILE_DISABLE=1 tar -czf "$out/$name.tar.gz" -C "$stage" "$name" # The variable keeps macOS's ._ files out.
done
cd "$out"
shasum -a 256 nodetrail_*.tar.gz | tee checksums.txt
