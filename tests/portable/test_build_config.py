"""`build_config.toml`: the macros that it gives, and the message for each mistake."""

import pytest

from arduino_tasks.errors import TasksError
from arduino_tasks.project import build_config
from arduino_tasks.project.build_config import Macros
from arduino_tasks.project.model import Sketch


def read(folder, text):
    (folder / "build_config.toml").write_text(text, encoding="utf-8")
    return build_config.read(Sketch("A", folder / "A.ino"))


def test_a_sketch_needs_no_file(tmp_path):
    assert not build_config.read(Sketch("A", tmp_path / "A.ino")).macros("uno", {"KEY": "value"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", Macros()),
        ('[defines]\nSET = "ONE"\nUNSET = "_two"', Macros(defines=(("ONE", "secret"), ("_two", "")))),
        ('[flags]\nON = true\nOFF = false\n"SIZE=-1.5" = true', Macros(flags=("ON", "SIZE=-1.5"))),
        ('build_property = "a.b"', Macros(build_property="a.b")),
        ('build_property = "a.b"\n[profiles.uno]\nbuild_property = "c-d"', Macros(build_property="c-d")),
        ('build_property = "a.b"\n[profiles.uno]\n[profiles.mega]\nbuild_property = "c"', Macros(build_property="a.b")),
        ("of_another_tool = 1\n[profiles.uno]\nof_another_tool = 2", Macros()),
    ],
)
def test_the_macros_of_a_profile(tmp_path, text, expected):
    assert read(tmp_path, text).macros("uno", {"SET": "secret"}) == expected


def test_names_are_shown_and_values_are_not():
    macros = Macros((("KEY", "hunter2"),), ("ON", "SIZE=1"))
    assert macros.names == ["KEY", "ON", "SIZE"]
    assert "hunter2" not in repr(macros)


BAD_DEFINE = '[defines] `KEY` must name a macro, as in KEY = "MACRO_NAME".'
BAD_PROPERTY = '`build_property` must name a property, such as "build.extra_flags".'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[defines]\nKEY = "my secret"', BAD_DEFINE),
        ('[defines]\nKEY = "A\\n"', BAD_DEFINE),
        ('[defines]\nKEY = "Aé"', BAD_DEFINE),
        ("[defines]\nKEY = 1234", BAD_DEFINE),
        ('[flags]\nON = "yes"', "[flags] `ON` must be true or false."),
        ("[flags]\nON = 1", "[flags] `ON` must be true or false."),
        ('[flags]\n"A B" = false', "[flags] `A B` is not the name of a macro."),
        ('flags = ["ON"]', "`flags` must be a table."),
        ("profiles = 1", "`profiles` must be a table."),
        ("[profiles]\nuno = 1", "`uno` must be a table."),
        ('build_property = "a b"', BAD_PROPERTY),
        ("[profiles.uno]\nbuild_property = 1", BAD_PROPERTY),
        ("[flag]", "unknown key `flag`. Did you mean flags?"),
        ("[FLAGS]", "unknown key `FLAGS`. Did you mean flags?"),
        ('build-property = "a"', "unknown key `build-property`. Did you mean build_property?"),
    ],
)
def test_a_mistake_is_explained_without_its_value(tmp_path, text, message):
    with pytest.raises(TasksError) as caught:
        read(tmp_path, text)
    assert str(caught.value) == f"A/build_config.toml: {message}"
