set -e
sketch=$1 build=$2 platform=$3 main=$4 generate=$5
mkdir -p "$build/core" "$build/boot"
[ ! -f "$sketch/partitions.csv" ] || cp "$sketch/partitions.csv" "$build/"
[ -f "$build/partitions.csv" ] || cp "$platform/tools/partitions.csv" "$build/"
[ ! -f "$sketch/build_opt.h" ] || cp "$sketch/build_opt.h" "$build/"
touch "$build/build_opt.h"
[ ! -f "$sketch/version.txt" ] || echo "-DBUFFER_SIZE=$(cat "$sketch/version.txt")" >> "$build/build_opt.h"
: > "$build/file_opts"
echo "flash arguments" > "$build/flash_args"
echo "second stage" > "$build/boot/stage2.bin"
if [ "$generate" = yes ]; then
  # The header keeps an old time, so that only its content tells that it changed.
  sed -n 's|^// core: |#define |p' "$sketch/$main" > "$build/core/generated.h"
  touch -t 200001010000 "$build/core/generated.h"
fi
