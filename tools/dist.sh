#!/usr/bin/env bash
# Usage: tools/dist.sh VERSION OS/ARCH... Writes an archive, a wheel and an npm package per platform, and their checksums, to dist/.
set -euo pipefail
version=$1
shift
rm -rf dist sdk/typescript/dist
npm --prefix sdk/typescript run --silent build
for platform in "$@"; do
  os=${platform%/*} name=writ_${version}_${platform/\//_}
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOWORK=off GOOS=$os GOARCH=${platform#*/} go build -trimpath \
    -ldflags "-s -w -X github.com/writ/writ/internal/cli.release=$version" -o "dist/$name/" ./cmd/writ
  tools/dist-sdk.sh "$platform" "$PWD/dist/$name"/writ* "$PWD/dist"
  git archive HEAD LICENSE README.md docs examples | tar -x -C "dist/$name"
  if [ "$os" = windows ]; then
    (cd dist && python3 -m zipfile -c "$name.zip" "$name")
  else
    tar -czf "dist/$name.tar.gz" -C dist "$name"
  fi
  rm -r "dist/$name"
done
cd dist
shasum -a 256 writ[_-]* >SHA256SUMS
