"""A cell is fresh only if nothing that it depends on has changed."""

import json
import os
import random
import shutil

import pytest

from ci.lab import VENDOR_INDEX
from tests.harness import EMPTY, NOX, Repo, profiles, says, slow

USES_LIB = profiles("host", libraries=["dir: ../lib"])


def edit_in_disguise(path, old, new):
    """Keeps the file's size, inode and modification time."""
    before = path.stat()
    assert len(old) == len(new)
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def built(repo):
    """A prints 1, from a library's source, and 2, from a header outside everything."""
    header = '#include "../../shared/outside.h"\n#include <stdint.h>\nint one();\n'
    repo.library("lib", Lib_h=header, Lib_cpp='#include "Lib.h"\nint one() { return 1; }')
    repo.write("shared/outside.h", '#include "limits.h"\n#ifndef TWO\n#define TWO 2\n#endif\n')
    repo.sketch("A", says("one()", "TWO", before="#include <Lib.h>"), USES_LIB)
    repo.sketch("Other")
    repo.build()
    repo.take_log("calls.log")
    return repo


def test_with_no_change_arduino_cli_is_not_started(built):
    for name in ("A/test_a.py", "lib/README.md", "lib/examples/X/x.h", "shared/notes.txt", "A/.hidden"):
        built.write(name, "x")
    (built / "A/A.ino").touch()
    assert set(built.statuses().values()) == {"fresh"}
    assert built.take_log("calls.log") == []


CHANGES = {
    "the sketch": (lambda r: edit_in_disguise(r / "A/A.ino", "one()", "7    "), "7 2", "A/A.ino changed"),
    "a library source": (
        lambda r: edit_in_disguise(r / "lib/src/Lib.cpp", "n 1", "n 5"),
        "5 2",
        "lib/src/Lib.cpp changed",
    ),
    "an outside header": (
        lambda r: edit_in_disguise(r / "shared/outside.h", "O 2", "O 6"),
        "1 6",
        "shared/outside.h changed",
    ),
    "a shadow in the library": (
        lambda r: r.write("lib/src/limits.h", "#define TWO 8"),
        "1 8",
        "lib/src/limits.h is new",
    ),
    "a shadow outside": (lambda r: r.write("shared/limits.h", "#define TWO 9"), "1 9", "the set of headers in shared"),
    "a flag": (lambda r: r.write("A/build_config.toml", '[flags]\n"TWO=3" = true'), "1 3", "the defines changed"),
}


@pytest.mark.parametrize(("change", "output", "reason"), CHANGES.values(), ids=CHANGES)
def test_a_change_rebuilds_its_cell_alone_and_is_explained(built, change, output, reason):
    change(built)
    assert built.statuses("--explain") == {"A:host": "built", "Other:host": "fresh"}
    assert built.output("A").split() == output.split()
    assert reason in built.last


def test_an_edit_in_disguise_is_seen_after_the_files_digest_was_remembered(built):
    built.run("sleep", "2.1")
    built.build()
    assert str(built / "A/A.ino") in "".join(path.read_text() for path in (built.cache / "builds/digests").iterdir())
    edit_in_disguise(built / "A/A.ino", "one()", "7    ")
    built.build()
    assert built.output("A").split() == ["7", "2"]


def test_a_header_that_was_looked_for_in_vain(repo):
    probe = '#if __has_include("../../local.h")\n#include "../../local.h"\n#else\n#define N 1\n#endif\n'
    probe += "int n() { return N; }"
    repo.library("lib", Lib_h="int n();", Lib_cpp=probe)
    repo.sketch("A", says("n()", before="#include <Lib.h>"), USES_LIB)
    repo.build()
    repo.write("local.h", "#define N 2")
    repo.build()
    assert repo.output("A") == "2\r\n"


def test_a_defines_value_and_going_back_to_an_earlier_one(repo):
    repo.sketch("A", says("KEY"))
    repo.write("A/build_config.toml", '[defines]\nKEY = "KEY"')
    for value, status in (("first", "built"), ("second", "built"), ("first", "fresh")):
        assert repo.statuses(KEY=value) == {"A:host": status}
        assert repo.output("A") == f"{value}\r\n"


def test_a_fresh_cell_shows_its_warnings_and_sizes(repo):
    repo.sketch("A", "void setup() { int unused; }\nvoid loop() {}\n", profiles("esp"))
    assert repo.build()["A:esp"]["diagnostics"] == []
    first, second = (repo.build("--warnings=all")["A:esp"] for _ in range(2))
    assert (first["status"], second["status"]) == ("built", "fresh")
    assert [first[key] for key in ("diagnostics", "flash", "ram")] == [
        second[key] for key in ("diagnostics", "flash", "ram")
    ]
    assert "A/A.ino:1:20: warning: unused variable" in repo.last


@pytest.mark.parametrize("name", ["platform.local.txt", "boards.local.txt"])
def test_a_platforms_local_file(repo, own_data, name):
    repo.sketch("A", yaml=profiles("esp"))
    repo.build()
    [platform] = (repo.data / "internal").glob("lab_soc_*")
    (platform / name).write_text(f"{'esp.' * name.startswith('boards')}build.defines=-DBUFFER_SIZE=5\n")
    assert repo.statuses("--explain") == {"A:esp": "built"}
    assert "the platform changed" in repo.last
    assert "buffer 5" in repo.output("A", "esp")


def test_unpinned_platforms_and_libraries_as_installed(repo, own_data):
    repo.env["ARDUINO_BOARD_MANAGER_ADDITIONAL_URLS"] = VENDOR_INDEX
    repo.run("arduino-cli", "core", "install", "lab:soc")
    repo.run("arduino-cli", "lib", "install", "LabGreeter@1.0.0")
    repo.sketch("A", says("labGreeting()", before="#include <LabGreeter.h>"), "default_fqbn: lab:soc:esp\n")
    assert [repo.statuses()["A:default"] for _ in range(2)] == ["built", "fresh"]
    repo.run("arduino-cli", "lib", "install", "LabGreeter@1.1.0")
    repo.build()
    assert "greeter 1.1.0" in repo.output("A", "default")
    (repo.data / "packages/platform.txt").write_text("build.defines=-DBUFFER_SIZE=5\n")
    repo.build()
    assert "buffer 5" in repo.output("A", "default")


def test_another_arduino_cli_version(built):
    built.wrap_cli("""[ "$1" != version ] || { echo '{"VersionString": "1.9.0"}'; exit; }""")
    assert set(built.statuses("--explain").values()) == {"built"}
    assert "the arduino-cli version changed" in built.last


@pytest.mark.parametrize("path", ["A/A.ino", "lib/src/Lib.cpp", "shared/outside.h"])
@pytest.mark.parametrize("undone", [False, True], ids=["kept", "undone"])
def test_a_file_that_is_edited_while_it_compiles(built, path, undone):
    edit = f"sed -i 's/n 1;/n 3;/; s/O 2/O 3/; s/(TWO)/(3)/' '{built / path}'"
    around = f"cp '{built / path}' $LAB_DIR/was; {edit}; real \"$@\"; cp $LAB_DIR/was '{built / path}'"
    built.wrap_cli(f"""
        case "$*" in *--jobs*) if mkdir "$LAB_DIR/once" 2>/dev/null; then
          {around if undone else f'real "$@"; {edit}'}; exit
        fi ;; esac
    """)
    built.build("A", "--clean")
    assert ("3" in built.output("A")) != undone
    assert built.statuses("A") == {"A:host": "fresh"}
    assert ("3" in built.output("A")) != undone


def test_a_deleted_or_changed_output_comes_back(built):
    program = built / "A/build/host/A.ino.out"
    right = program.read_bytes()
    for damage in (program.unlink, lambda: program.write_bytes(right[:-1] + b"x")):
        damage()
        built.build()
        assert program.read_bytes() == right
    assert built.take_log("calls.log") == []


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"1", b"2")], ids=["cut", "altered"]
)
def test_a_damaged_cache_is_a_miss(built, damage):
    for path in (built.cache / "builds").rglob("*"):
        if path.is_file() and not path.is_symlink() and "cli" not in path.parts:
            path.write_bytes(damage(path.read_bytes()))
    shutil.rmtree(built / "A/build")
    built.build()
    assert built.output("A").split() == ["1", "2"]


def test_another_checkout_reuses_all_but_firmware_that_holds_its_path(built, tmp_path):
    built.sketch("Where", says("__FILE__"))
    built.build()
    shutil.copytree(built.root, tmp_path / "clone", ignore=shutil.ignore_patterns("build"))
    clone = Repo(tmp_path / "clone", built.env | {"XDG_CACHE_HOME": str(tmp_path / "restored")})
    shutil.copytree(built.env["XDG_CACHE_HOME"], tmp_path / "restored", symlinks=True)
    assert clone.statuses() == {"A:host": "fresh", "Other:host": "fresh", "Where:host": "built"}
    assert clone.output("Where").strip() == str(clone / "Where/Where.ino")
    clone.write("shared/outside.h", "#define TWO 4")
    assert clone.statuses()["A:host"] == "built"


def test_the_manifest_is_portable(built):
    text = (built / "A/build/host/arduino-tasks.json").read_text()
    manifest = json.loads(text)
    assert manifest["fqbn"] == "lab:host:host"
    assert sorted(manifest["sources"]) == [
        *("../lib/library.properties", "../lib/src/Lib.cpp", "../lib/src/Lib.h", "../shared/outside.h", "A.ino"),
    ]
    assert str(built.root.parent) not in text


def test_the_cache_drops_what_was_used_longest_ago(repo):
    """Each version has 1 MB that cannot be compressed in its firmware, and again in its object."""
    repo.settings('cache-size = "5.5 MB"')
    embed = 'asm(".pushsection .rodata\\n.incbin \\"noise\\"\\n.popsection");'
    repo.sketch("A", says(1, before=embed))

    def status_of(version):
        repo.write("A/noise", random.Random(version).randbytes(1_000_000))
        return repo.statuses()["A:host"]

    assert list(map(status_of, (1, 2, 1, 3, 4))) == ["built", "built", "fresh", "built", "built"]
    assert list(map(status_of, (1, 3, 2))) == ["fresh", "fresh", "built"]


def test_runs_at_once_in_one_checkout_and_in_two(repo, tmp_path):
    other = Repo(tmp_path / "other", repo.env)
    for checkout in (repo, other):
        for name in "ABC":
            checkout.sketch(name, says(f'"{name} in {checkout.root.name}"'))
    for run in [checkout.start(*NOX) for checkout in (repo, repo, other)]:
        run.finish()
    assert [it.output(name) for it in (repo, other) for name in "AC"] == [
        f"{name} in {where}\r\n" for where in ("project", "other") for name in "AC"
    ]
    assert repo.compiled_sources() == [*(f"{name}.ino.cpp" for name in "AABBCC"), "Serial.cpp", "main.cpp"]


def random_edit(repo, rng):
    """Writes or deletes one file, and gives it any modification time."""
    sketch, n = rng.choice("AB"), rng.randint(1, 3)
    platform_library = rng.choice(["", "#include <Radio.h>", "#include <Wire.h>"])
    optional = '#if __has_include("extra.h")\n#include "extra.h"\n#else\n#define EXTRA 0\n#endif\n'
    head = f"// core: BUFFER_SIZE {rng.randint(1, 2)}\n#include <Lib.h>\n"
    if platform_library:
        head += f"#if {'' if 'Wire' in platform_library else '!'}defined(__AVR__)\n{platform_library}\n#endif\n"
    required = {
        f"{sketch}/{sketch}.ino": says("value() + OUTSIDE", n, rng.choice(["0", "__FILE__"]), before=head),
        "lib/src/Lib.cpp": f'#include "Lib.h"\n{optional}int value() {{ return {n} + EXTRA + OUTSIDE; }}',
        "shared/outside.h": f"#define OUTSIDE {n}",
    }
    removable = {
        "lib/src/extra.h": f"#define EXTRA {n}",
        "lib/src/more.cpp": f"struct S {{ S() {{ static volatile int v; v = {n}; }} }} s;",
        f"{sketch}/own.cpp": f"struct T {{ T() {{ static volatile int v; v = {n}; }} }} t;",
        f"{sketch}/build_opt.h": f"-DCHANNEL={n} -DNDEBUG",
        f"{sketch}/hal_conf_extra.h": f"#define BUFFER_SIZE {n}",
        f"{sketch}/partitions.csv": f"app,{n}",
    }
    name, text = rng.choice([*required.items(), *required.items(), *removable.items()])
    if name in removable and (repo / name).exists() and rng.random() < 0.6:
        (repo / name).unlink()
    else:
        os.utime(repo.write(name, text + "\n"), rng.choice([None, (1e9, 1e9)]))


@pytest.mark.parametrize(
    ("profile", "seed", "steps"), [("esp", 1, 5), slow("stm", 2, 5), slow("pico", 3, 5), ("uno", 4, 2)]
)
def test_after_any_edits_the_image_equals_a_clean_builds(repo, profile, seed, steps):
    rng = random.Random(int(os.environ.get("SEED", 0)) * 10 + seed)
    repo.library("lib", Lib_h='#include "../../shared/outside.h"\nint value();', Lib_cpp="int value() { return 0; }")
    repo.write("shared/outside.h", "#define OUTSIDE 0")
    for name in "AB":
        repo.sketch(name, f"#include <Lib.h>\n{EMPTY}", profiles(profile, libraries=["dir: ../lib"]))
    for _ in range(int(os.environ.get("STEPS", steps))):
        for _ in range(rng.randint(2, 4)):
            random_edit(repo, rng)
        repo.build()
        for name in "AB":
            images = [it for it in repo.clean_build(name, profile).iterdir() if it.suffix in (".bin", ".hex")]
            assert images
            for image in images:
                assert (repo / name / "build" / profile / image.name).read_bytes() == image.read_bytes()


@pytest.mark.parametrize("undo", ["", "cp $LAB_DIR/was sketch.yaml"], ids=["kept", "undone"])
def test_a_profile_that_is_edited_while_it_compiles_is_not_cached_as_the_old_one(repo, undo):
    repo.sketch("A", yaml=profiles("esp"))
    edit = "touch $LAB_DIR/once; cp sketch.yaml $LAB_DIR/was; sed -i s/soc:esp/soc:pico/ sketch.yaml"
    repo.wrap_cli(f"""case "$*" in *--jobs*) [ -e $LAB_DIR/once ] || {{ {edit}; real "$@"\n{undo}\nexit; }} ;; esac""")
    repo.build()
    repo.write("A/sketch.yaml", profiles("esp"))
    repo.build()
    assert (repo / "A/build/esp/A.ino.bin").read_bytes() == (repo.clean_build("A", "esp") / "A.ino.bin").read_bytes()


def test_the_manifest_covers_every_kind_of_file_that_the_sketch_reads(repo):
    page = repo.write("A/page.html", "one")
    before = f'asm(".pushsection .rodata\\n.incbin \\"{page}\\"\\n.popsection");\nint n =\n#include "n.json"\n;'
    repo.sketch("A", says("n", before=before), tests="def test_a(dut): pass")
    repo.write("A/n.json", "1")
    repo.build()
    repo.write("A/n.json", "2")
    page.write_text("two")
    assert "is stale: n.json changed, page.html changed" in repo.pytest("--run-mode=test", code=1)


def test_firmware_whose_sources_never_stood_still_is_stale(repo):
    repo.sketch("A", tests="def test_a(dut): pass")
    repo.wrap_cli(
        """case "$*" in *--jobs*) cp A.ino $LAB_DIR; echo >>A.ino; real "$@"; cp $LAB_DIR/A.ino .; exit ;; esac"""
    )
    assert "so it is not cached" in repo.nox("build")
    assert "its sources changed while it was compiled" in repo.pytest("--run-mode=test", code=1)
