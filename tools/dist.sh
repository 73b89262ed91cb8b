#!/usr/bin/env bash
# Usage: tools/dist.sh VERSION OS/ARCH... Writes one archive per platform, and their checksums, to dist/.
set -euo pipefail
version=$1
shift
rm -rf dist
for platform in "$@"; do
  os=${platform%/*} name=writ_${version}_${platform/\//_}
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOWORK=off GOOS=$os GOARCH=${platform#*/} go build -trimpath \
    -ldflags "-s -w -X github.com/writ/writ/internal/cli.release=$version" -o "dist/$name/" ./cmd/writ
  git archive HEAD LICENSE README.md docs examples | tar -x -C "dist/$name"
  if [ "$os" = windows ]; then
    (cd dist && python3 -m zipfile -c "$name.zip" "$name")
  else
    tar -czf "dist/$name.tar.gz" -C dist "$name"
  fi
  rm -r "dist/$name"
done
cd dist
shasum -a 256 writ_* >SHA256SUMS
