import pytest

from tests.harness import EMPTY, profiles

ALL = ["examples/Alone:host", "examples/Reaches:host", "examples/User:host"]


@pytest.fixture
def committed(repo):
    repo.library(".", Lib_h="")
    repo.library("vendor/Out", Out_h='#include "../../../shared/table.def"')
    repo.write("shared/table.def", "")
    repo.write("examples/sketch.yaml", profiles("host"))
    repo.sketch("examples/Alone", yaml=False)
    repo.sketch("examples/User", yaml=profiles("host", libraries=["dir: ../.."]))
    repo.sketch("examples/Reaches", yaml=profiles("host", libraries=["dir: ../../vendor/Out"]))
    repo.commit()
    return repo


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("README.md", []),
        ("examples/User/test_user.py", []),
        ("examples/Alone/Alone.ino", ALL[:1]),
        ("examples/sketch.yaml", ALL[:1]),
        ("examples/Alone/sketch.yaml", ALL[:1]),
        ("shared/table.def", ALL[1:2]),
        ("src/New.cpp", ALL[1:]),
        ("stray/config.h", ALL),
        ("hardware/v/avr/platform.txt", ALL),
        ("pyproject.toml", ALL),
    ],
)
def test_a_change_selects_the_cells_that_it_can_reach(committed, path, expected):
    committed.write(path, profiles("host") + "# changed\n" if path.endswith(".yaml") else "# changed\n")
    assert committed.ids("--changed", "HEAD") == expected
    committed.commit()
    assert committed.ids("--changed", "HEAD~1") == expected


def test_a_deleted_file_counts(committed):
    (committed / "src/Lib.h").unlink()
    assert "examples/User:host" in committed.ids("--changed", "HEAD")


def test_a_library_that_git_cannot_see_always_counts(committed):
    committed.library("../elsewhere", Far_h="")
    committed.sketch("examples/Far", EMPTY, profiles("host", libraries=["dir: ../../../elsewhere"]))
    committed.commit()
    assert committed.ids("--changed", "HEAD") == ["examples/Far:host"]


def test_no_change_is_a_success_that_says_so(committed):
    assert committed.build("--changed", "main") == {}
    assert "No cell has changed since main." in committed.last


def test_a_tracked_dotenv_selects_the_cells_with_defines(committed):
    committed.write("examples/Alone/build_config.toml", '[defines]\nKEY = "KEY"')
    committed.commit()
    committed.write(".env", "KEY=new\n")
    assert (
        committed.ids("--changed", "HEAD") == ALL[:2]
    )  # The second reaches out of its folder, so it may read anything.
