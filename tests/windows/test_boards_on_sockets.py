"""pytest against a board on a socket: the stand-in's upload starts a program that prints and echoes."""

from xml.etree import ElementTree

from tests.windows.projects import write_library_with_example

TESTS = """
def test_talk(dut):
    dut.expect_exact("one")
    dut.write("grüß 日本")
    dut.expect_exact("grüß 日本")

@pytest.mark.parametrize("text", ["a:b?", "nul"])
def test_with_a_name_that_no_folder_can_have(dut, text):
    dut.write(text)
    dut.expect_exact(text)

def test_silence(dut):
    dut.write("日本")
    dut.expect_exact("never", timeout=1)
"""


def test_a_sketch_is_built_uploaded_and_tested(repo):
    write_library_with_example(repo, TESTS)
    done = repo.pytest("-s", "--junitxml=out.xml", code=1)
    assert done.counts == {"passed": 3, "failed": 1}
    [failure] = ElementTree.parse(repo / "out.xml").findall(".//testcase[failure]")
    assert failure.get("name").startswith("test_silence")
    assert repo.compiles() == 1


def test_hw_with_workers_repeats_tests_and_cleans_their_logs(repo):
    write_library_with_example(repo, "def test_echo(dut): dut.write('ping'); dut.expect_exact('ping')")
    done = repo.nox("hw", "-n2", "--iterations=2", "--root-logdir=logs", "--html-report=page.html")
    assert done.counts == {"passed": 1}
    assert "test_echo" in (repo / "page.html").read_text(encoding="utf-8")
    assert list((repo / "logs/pytest-embedded").iterdir())
    repo.nox("clean_caches", "--results")
    assert not (repo / "logs/pytest-embedded").exists()
