"""The project that these tests build with the stand-ins."""

from tests.harness import profiles

CELL = "examples/Hello:host"
HEADER = "src/Greeter.h"
FIRMWARE = "examples/Hello/build/host/Hello.ino.bin"


def write_library_with_example(repo, tests=None):
    repo.library(".", Greeter_h='Serial.println("one");', Greeter_cpp='#include "Greeter.h"')
    yaml = profiles("host", libraries=["dir: ../.."], default="host")
    repo.sketch("examples/Hello", "#include <Greeter.h>\n", yaml, tests)
