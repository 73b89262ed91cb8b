#!/usr/bin/env bash
# Usage: tools/dist-sdk.sh OS/ARCH BINARY FOLDER. Writes a wheel and an npm package that carry the binary.
# It needs what tools/sdk-env.sh installs, and a compiled sdk/typescript.
set -euo pipefail
platform=$1 binary=$2 out=$3
sdk=$(cd "$(dirname "$0")/../sdk" && pwd)
python=${WRIT_PYTHON_ENV:-${XDG_CACHE_HOME:-$HOME/.cache}/writ/python}/bin/python
[ -x "$python" ] || python=python3

# The binary is static, so it suits any C library.
case $platform in
  linux/amd64) wheel=manylinux_2_17_x86_64.musllinux_1_1_x86_64 os=linux cpu=x64 ;;
  linux/arm64) wheel=manylinux_2_17_aarch64.musllinux_1_1_aarch64 os=linux cpu=arm64 ;;
  darwin/amd64) wheel=macosx_12_0_x86_64 os=darwin cpu=x64 ;;
  darwin/arm64) wheel=macosx_12_0_arm64 os=darwin cpu=arm64 ;;
  windows/amd64) wheel=win_amd64 os=win32 cpu=x64 ;;
  windows/arm64) wheel=win_arm64 os=win32 cpu=arm64 ;;
  *) echo "no wheel or npm package is made for $platform" >&2 && exit 0 ;;
esac

(cd "$sdk/python" && WRIT_WHEEL_BINARY=$binary WRIT_WHEEL_PLATFORM=$wheel "$python" -B -m hatchling build --target wheel --directory "$out")

stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
cp -R "$sdk"/typescript/{package.json,bin,dist} "$sdk/../LICENSE" "$stage"
mkdir "$stage/native"
cp "$binary" "$stage/native"
cd "$stage"
npm pkg delete scripts devDependencies
npm pkg set "os[0]=$os" "cpu[0]=$cpu"
packed=$(npm pack --silent)
mv "$packed" "$out/${packed%.tgz}-$os-$cpu.tgz"
