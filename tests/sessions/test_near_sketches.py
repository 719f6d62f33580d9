from tests.harness import EMPTY

ADVICE = "examples/BusShell is not a sketch, so it is not built. Rename Busshell.ino to BusShell.ino"


def test_a_folder_that_is_nearly_a_sketch_is_named(repo):
    repo.write("examples/BusShell/Busshell.ino", EMPTY)
    assert ADVICE in repo.nox("build", code=1)
    repo.sketch("examples/Good")
    for session in ("matrix", "build", "doctor"):
        assert ADVICE in repo.nox(session)
    assert ADVICE in repo.nox("build", "examples/Good", "examples/BusShell", code=1)
