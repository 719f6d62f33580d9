set -e
habit=$1 sketch=$2 build=$3 main=$4 core=$5
case $habit in
  signing)
    echo '#define SIGNING 0' > "$build/core/signing.h"
    ;;
  required)
    mkdir -p "$build/sketch"
    echo '#include <Hal.h>' > "$build/sketch/requiredLibraries.cpp"
    ;;
  globals)
    cat "$sketch/$main.globals.h" > "$build/core/$main.globals.h" 2>/dev/null || true
    echo "-include \"$build/core/$main.globals.h\"" >> "$build/build_opt.h"
    ;;
  common)
    if [ -f "$sketch/$main.globals.h" ]; then echo '// In use.'; fi > "$core/Common.h"
    echo "-include \"$core/Common.h\"" >> "$build/build_opt.h"
    ;;
  zip)
    date +%s%N > "$sketch/$main.zip"
    ;;
esac
