"""Ways in which a run could be green by mistake, with real firmware."""

import json
import sys
from xml.etree import ElementTree

import pytest

from tests.harness import profiles, says

IGNORED = ("t.c:1:a:IGNORE", "---", "1 Tests 0 Failures 1 Ignored", "OK")
PASSES = ("t.c:1:a:PASS", "---", "1 Tests 0 Failures 0 Ignored", "OK")
FAILS = ("t.c:2:b:FAIL: no", "---", "1 Tests 1 Failures 0 Ignored", "FAIL")
READS = "def test_a(dut): dut.expect_unity_test_output(timeout=5)"


def prints(*lines):
    return says(*map(json.dumps, lines))


def test_hw_fails_if_no_board_test_ran_and_plain_pytest_ends_with_a_warning(repo):
    repo.sketch("A", tests="def test_a(dut, peers): assert False")
    repo.sketch("A/peer_x", yaml=profiles("uno", default="uno"))
    repo.sketch("B", prints(*IGNORED), tests=READS)
    repo.write("test_plain.py", "def test_plain(): pass")
    done = repo.nox("hw", "--html-report=page.html", code=1)
    assert done.counts == {"passed": 1, "skipped": 2}
    for text in (done.stderr, (repo / "page.html").read_text()):
        assert "No test ran on a board: peer:x has no port" in text
        assert "every case was skipped (B/test_b.py::test_a)" in text
    assert repo.pytest().stdout.splitlines()[-1].endswith("all the same, and `nox -s hw` would fail.")
    repo.nox("hw", "--run-mode=build")


def test_xfail_excuses_only_the_tests_own_body(repo):
    xfail = "@pytest.mark.xfail\n"
    repo.sketch("Broken", "#error broken", tests=xfail + "def test_a(dut): assert False")
    repo.sketch("Silent", tests=xfail + "def test_a(dut): dut.expect('x', timeout=0.1)")
    repo.sketch("Cases", prints(*FAILS), tests=xfail + READS)
    repo.write("test_plain.py", f"import pytest\n@pytest.fixture\ndef bad(): 1/0\n{xfail}def test_a(bad): pass")
    assert repo.pytest("--junitxml=out.xml", code=1).counts == {"error": 1, "failed": 1, "xfailed": 2}
    report = ElementTree.parse(repo / "out.xml")
    assert report.find(".//testcase[@name='b']/skipped").get("message") == "expected to fail: no"


def test_a_soft_check_fails_a_unittest_case(repo):
    test = """
        import pytest, unittest

        class TestA(unittest.TestCase):
            @pytest.fixture(autouse=True)
            def keep(self, checks): self.checks = checks

            def test_a(self): self.checks.that(False, "too low")

            def test_b(self): self.checks.that(False, "too high"); self.skipTest("later")
    """
    repo.write("test_a.py", test)
    done = repo.pytest(code=1)
    assert done.counts == {"failed": 2}
    assert "too low" in done
    assert "too high" in done


def test_a_second_suite_counts_and_the_terminal_and_the_page_agree(repo):
    repo.sketch("A", prints(*PASSES, *FAILS), tests=READS)
    done = repo.nox("hw", "--html-report=page.html", code=1)
    assert "Unity test failed: 1 of 2 cases" in done
    assert "1 test (1 failed) with 2 cases (1 passed, 1 failed)" in done
    page = (repo / "page.html").read_text()
    assert '<span>Cases: <span class="good">1 passed</span> <span class="bad">1 failed</span>' in page


def test_a_run_that_ends_before_its_tests_is_not_green(repo):
    repo.sketch("A", tests="def test_a(): pytest.exit('enough', returncode=0)\ndef test_b(): assert False")
    assert "ERROR: 2 tests did not finish" in repo.pytest("--junitxml=out.xml", code=1)
    assert ElementTree.parse(repo / "out.xml").find("testsuite").get("errors") == "1"


@pytest.mark.parametrize("is_tracked", [True, False])
def test_reset_dirs_refuses_a_folder_with_tracked_files(repo, is_tracked):
    repo.sketch("A", tests="def test_a(): pass")
    repo.write("pytest.ini", "[pytest]\narduino_reset_dirs = data")
    repo.write(".gitignore", "" if is_tracked else "data")
    file = repo.write("A/data/table.csv", "1")
    repo.commit()
    assert ("git tracks files in" in repo.pytest(code=4 if is_tracked else 0)) == is_tracked
    assert file.exists() == is_tracked


def test_a_module_that_skips_itself_on_import_has_not_run(repo):
    repo.sketch("A", tests="pytest.importorskip('not_installed')")
    repo.write("test_plain.py", "def test_plain(): pass")
    assert "No test ran on a board: could not import 'not_installed'" in repo.nox("hw", code=1)
    repo.nox("hw", "-k", "plain")


def test_a_silent_board_behind_a_soft_check_is_no_expected_failure(repo):
    repo.sketch("A", tests="@pytest.mark.xfail\ndef test_a(dut, checks):\n with checks: dut.expect('x', timeout=0.1)")
    assert repo.pytest(code=1).counts == {"failed": 1}


def test_subtests_count_in_the_saved_state_and_do_not_end_their_test(repo):
    tests = """
        def test_a(dut, subtests):
            with subtests.test("one"): assert False

        def test_b(checks, subtests):
            with subtests.test("two"): pass
            checks.that(False, "after the subtest")
    """
    repo.sketch("A", tests=tests)
    done = repo.pytest("--save-state", code=1)
    assert "after the subtest" in done
    assert "error" not in done.counts
    saved = json.loads((repo / ".pytest-results/state.json").read_text())["profiles"]["host"]["tests"]
    assert [test["last_result"] for test in saved.values()] == ["failed", "failed"]


def test_the_quarantine_does_not_excuse_a_case_that_loses_the_board(repo):
    repo.run(sys.executable, "-m", "arduino_tasks", "library", "libraries")
    code = '#include <TestMenu.h>\n#include <stdlib.h>\nTEST_CASE("dies", "") { exit(0); }\n'
    code += "void setup() { Serial.begin(115200); TestMenu::begin(); }\nvoid loop() { TestMenu::poll(); }\n"
    repo.sketch("A", code, profiles("host", libraries=["dir: ../libraries/TestMenu"]))
    repo.settings('quarantine = { dies = "known" }')
    assert "disconnected" in repo.pytest("A", code=1)
