"""Each core and library is compiled once, and never shared between sketches that would compile it differently."""

import pytest

from tests.harness import EMPTY, profiles, says

CORE = ["Serial.cpp", "main.cpp", "variant.c"]


def with_library(repo, profile, *names):
    repo.library(
        "lib", Lib_h="int a(); int b();", a_cpp="int a() { int unused; return 1; }", b_cpp="int b() { return 2; }"
    )
    for name in names:
        repo.sketch(name, says("a()", "b()", before="#include <Lib.h>"), profiles(profile, libraries=["dir: ../lib"]))


@pytest.mark.parametrize("profile", ["esp", "stm", "pico"])
def test_core_and_library_are_compiled_once(repo, profile):
    with_library(repo, profile, "A", "B", "C")
    repo.build("--jobs=3")
    assert repo.compiled_sources() == sorted(["A.ino.cpp", "B.ino.cpp", "C.ino.cpp", *CORE, "a.cpp", "b.cpp"])


def test_an_edit_compiles_and_scans_only_what_it_touches(repo):
    with_library(repo, "esp", "A", "B")
    repo.build()
    repo.take_log("compiler.log")
    repo.write("lib/src/b.cpp", "int b() { return 3; }")
    repo.build()
    log = (repo.scratch / "compiler.log").read_text()
    assert (log.count("lib/src/a.cpp"), log.count("lib/src/b.cpp")) == (0, 2)  # One scan and one compile.
    assert repo.compiled_sources() == ["b.cpp"]
    assert repo.output("B", "esp").endswith("1\r\n3\r\n")


def test_a_shared_objects_warnings_reach_every_cell_and_a_sketchs_only_its_own(repo):
    with_library(repo, "esp", "A", "B")
    repo.write("lib/src/Lib.h", "int a(); int b();\n#ifdef NOISY\n#warning noisy\n#endif\n")
    repo.write("A/A.ino", says("a()", before="#define NOISY\n#include <Lib.h>"))
    repo.build("--warnings=all", "A")
    cells = repo.build("--warnings=all")
    files = {name: [it["file"] for it in cell["diagnostics"]] for name, cell in cells.items()}
    assert files == {"A:esp": ["lib/src/Lib.h", "lib/src/a.cpp"], "B:esp": ["lib/src/a.cpp"]}


@pytest.mark.parametrize(
    ("profile", "file", "text"),
    [
        ("esp", "build_opt.h", "-DBUFFER_SIZE={}"),
        ("stm", "hal_conf_extra.h", "#define BUFFER_SIZE {}"),
        ("pico", "B.ino", f"// core: BUFFER_SIZE {{}}\n{EMPTY.replace('{}', '{{}}')}"),
    ],
)
def test_a_sketch_that_configures_the_core_gets_its_own(repo, profile, file, text):
    for name in "ABC":
        repo.sketch(name, yaml=profiles(profile))
    for size in (1, 2):
        repo.write(f"B/{file}", text.format(size))
        repo.build("--jobs=1")
        assert [repo.output(name, profile).split()[-1] for name in "ABC"] == ["64", str(size), "64"]


def test_a_library_that_looks_for_another_is_compiled_for_each_set(repo):
    probe = "int seen() {\n#if __has_include(<Radio.h>)\nreturn 1;\n#endif\nreturn 0; }"
    repo.library("lib", Lib_h="int seen();", Lib_cpp=probe)
    for name, radio in (("A", 1), ("B", 0), ("C", 1)):
        code = says("seen()", before=f"#include <Lib.h>\n#if {radio}\n#include <Radio.h>\n#endif")
        repo.sketch(name, code, profiles("esp", libraries=["dir: ../lib"]))
    repo.build("--jobs=1")
    assert [repo.output(name, "esp").split()[-1] for name in "ABC"] == ["1", "0", "1"]


def test_firmware_never_names_our_view_of_the_data_folder(repo, own_data):
    """The host core does not spell `__FILE__`, so its compiles start out with the view."""
    repo.sketch("A", says("where", before="#include <where.h>"))
    repo.build(code=1)
    [platform] = (repo.data / "internal").glob("lab_host_*")
    (platform / "cores/lab/where.h").write_text("#define JOIN(a, b) a##b\nconst char *where = JOIN(__FI, LE__);\n")
    repo.build()
    assert repo.output("A").strip() == str(platform / "cores/lab/where.h")


@pytest.mark.slow
def test_the_longest_cell_starts_first(repo):
    for name in "ABC":
        repo.sketch(name)
    repo.wrap_cli('case "$*" in *--jobs*) [ "${PWD##*/}" != C ] || sleep 5 ;; esac')
    repo.build()
    for name in "ABC":
        repo.sketch(name, says(1))
    repo.build("--jobs=1")
    assert "[1/3] C:host built" in repo.last
