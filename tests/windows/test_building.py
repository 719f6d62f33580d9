"""`build` with stand-ins for arduino-cli and the compiler."""

import os
import shutil
from pathlib import Path

import pytest

from tests.harness import NOX, profiles, wait_until
from tests.windows.conftest import STAND_INS
from tests.windows.projects import CELL, FIRMWARE, HEADER, write_library_with_example


@pytest.fixture
def project(repo):
    write_library_with_example(repo)
    return repo


def edit_keeping_size_and_time(path, old, new):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_work_is_done_once_and_an_edit_is_built(project):
    assert project.statuses("--verbose") == {CELL: "built"}
    assert "itself" not in project.last  # We supplied every object, through our hook.
    assert project.compiles() == 1
    assert project.compiled_sources() == ["Greeter.cpp", "Hello.ino.cpp", "main.cpp"]

    assert project.statuses() == {CELL: "fresh"}
    assert project.take_log("calls.log") == []

    edit_keeping_size_and_time(project / HEADER, b"one", b"two")
    assert project.statuses() == {CELL: "built"}
    assert project.compiled_sources() == ["Greeter.cpp", "Hello.ino.cpp"]
    assert b"two" in (project / FIRMWARE).read_bytes()
    assert b"one" not in (project / FIRMWARE).read_bytes()


def test_a_checkout_on_another_drive_uses_the_same_cache(project, drive_d):
    project.build()
    project.take_log("calls.log")
    copy = shutil.copytree(project.root, drive_d / "Zoë's copy", ignore=shutil.ignore_patterns("build"))
    assert project.statuses(r".\examples\Hello", cwd=copy) == {CELL: "fresh"}
    assert (copy / FIRMWARE).read_bytes() == (project / FIRMWARE).read_bytes()
    assert project.compiles() == 0


def test_a_header_on_another_drive_is_watched(project, drive_d):
    header = project.write(drive_d / "año 1/secrets.h", "first")
    project.write(HEADER, f'#include "{header}"')
    assert project.statuses() == {CELL: "built"}
    assert project.statuses() == {CELL: "fresh"}
    edit_keeping_size_and_time(header, b"first", b"other")
    assert project.statuses() == {CELL: "built"}
    assert b"other" in (project / FIRMWARE).read_bytes()


def test_a_compile_error_removes_the_firmware_and_names_the_users_file(project):
    project.build()
    project.write("examples/Hello/Hello.ino", "\n#include <Absent.h>\n")
    assert project.statuses(code=1) == {CELL: "failed"}
    assert "examples/Hello/Hello.ino:2" in project.last.text.replace("\\", "/")
    assert not (project / FIRMWARE).exists()


def test_the_tools_are_given_the_drive_letter_that_the_user_chose(project, drive_d):
    short = Path("S:/", drive_d.name)
    project.env |= {"ARDUINO_DIRECTORIES_DATA": str(short / "data"), "XDG_CACHE_HOME": str(short / "cache")}
    assert project.statuses() == {CELL: "built"}
    compiles = project.take_log("compiler.log")
    assert any(line.startswith(f"compile {short}\\data\\") for line in compiles)
    assert all(f" -o {short}\\cache\\" in line for line in compiles)
    assert project.statuses() == {CELL: "fresh"}


def test_two_names_of_one_project_share_a_build(repo, drive_d):
    repo.root = drive_d
    repo.write("noxfile.py", "from arduino_tasks.sessions import build")
    write_library_with_example(repo)
    runs = [repo.start(*NOX, "-s", "build", cwd=folder) for folder in (drive_d, Path("S:/", drive_d.name))]
    for run in runs:
        run.finish()
    assert repo.compiles() == 1
    assert b"one" in (repo / FIRMWARE).read_bytes()


def test_paths_beyond_260_characters(repo):
    """Wine 8 opens such paths, as Windows does with LongPathsEnabled. It cannot resolve one, so roots are short."""
    deep = "/".join(["a rather long name for a folder"] * 9)
    repo.library("../Deep", Deep_h=f'#include "{deep}/inner.h"')
    header = repo.write(f"../Deep/src/{deep}/inner.h", "first")
    repo.sketch("Hello", "#include <Deep.h>", profiles("host", libraries=["dir: ../../Deep"]))
    repo.env["XDG_CACHE_HOME"] = str(repo.scratch / "cache").ljust(220, "e")
    repo.build()
    edit_keeping_size_and_time(header, b"first", b"other")
    repo.build()
    assert b"other" in (repo / "Hello/build/host/Hello.ino.bin").read_bytes()
    assert min(len(str(path)) for path in repo.cache.glob("builds/entries/*/*")) > 260
    repo.nox("clean_caches", "--cache", "--yes")
    assert not list(repo.cache.glob("builds/entries/*"))


def test_a_killed_build_leaves_no_tool_running_and_no_lock(repo):
    platform = Path(repo.env["ARDUINO_DIRECTORIES_USER"], "hardware/lab/host")
    shutil.copytree(STAND_INS / "platform", platform)
    hook = repo.write("../hook.py", "import time; open(__file__ + '.started', 'w'); time.sleep(999)")
    with (platform / "platform.txt").open("a") as file:
        print(f'recipe.hooks.prebuild.1.pattern="{repo.python}" "{hook}"', file=file)
    repo.sketch("Hello", yaml="default_fqbn: lab:host:host")
    run = repo.start(*NOX, "-s", "build")
    wait_until(Path(f"{hook}.started").exists)
    run.process.kill()
    wait_until(lambda: not repo.processes())
    hook.write_text("")
    assert repo.statuses() == {"Hello:default": "built"}
