import json
import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.harness import profiles, says

WORKFLOWS = Path(__file__).parents[2] / "ci/workflows"
NOXFILE = "from arduino_tasks.sessions import build, ci_plan, hw\n"


@pytest.fixture
def project(repo):
    repo.write("noxfile.py", NOXFILE)
    repo.write(".gitignore", "__pycache__\n")
    repo.library(".", Lib_h="")
    tests = "def test_a(dut): dut.expect('hi')\n@pytest.mark.needs('gps')\ndef test_gps(dut): pass"
    repo.sketch("Board", says('"hi"'), profiles("monitored"), tests)
    repo.sketch(
        "Host", says('"hi"'), profiles("host", libraries=["dir: .."]), "def test_h(dut, peers): peers['b'].expect('hi')"
    )
    repo.sketch("Host/peer_b", says('"hi"'))
    repo.sketch("Untested")
    repo.desk(one="")
    repo.commit()
    return repo


def check_schema(repo, name, *files):
    repo.run(sys.executable, "-m", "check_jsonschema", f"--builtin-schema=vendor.{name}", *files)


def test_the_workflows_fit_the_services_schemas(project):
    check_schema(
        project, "github-workflows", WORKFLOWS / "github.yml", *(WORKFLOWS.parents[1] / ".github").rglob("*.yml")
    )
    for name, flags in (("jobs.yml", ()), ("empty.yml", ("--changed=HEAD",))):
        project.write(f"../{name}", project.nox("ci_plan", "--service=gitlab", "--plan=../plan.json", *flags).stdout)
    check_schema(project, "gitlab-ci", *WORKFLOWS.glob("gitlab*.yml"), "../jobs.yml", "../empty.yml")
    assert list(yaml.safe_load((project / "../empty.yml").read_text())) == ["nothing-to-do"]


def clone(repo, name):
    """Another machine: another path, and a cache of its own."""
    folder = repo.root.parent / "runners" / name
    repo.git("clone", "-q", ".", folder)
    shutil.copy(repo / "plan.json", folder)
    return {"cwd": folder, "XDG_CACHE_HOME": str(folder / ".cache")}


def run_steps(repo, job, machine, **variables):
    """The commands of one of the shipped workflow's jobs."""
    for step in yaml.safe_load((WORKFLOWS / "github.yml").read_text())["jobs"][job]["steps"]:
        if "run" in step and not step["run"].startswith("pip"):
            done = repo.run(
                "bash", "-ec", step["run"].replace("nox ", f"{repo.python} -m nox "), **machine, **variables
            )
    return done


@pytest.mark.slow
def test_the_whole_chain_in_separate_clones(project, tmp_path):
    output = tmp_path / "output"
    done = project.nox("ci_plan", "--plan=plan.json", "--shards=2", GITHUB_ACTIONS="true", GITHUB_OUTPUT=str(output))
    plan = json.loads(done.stdout)
    assert [job["runner"] for job in plan["hw"]["include"]] == [
        ["ubuntu-latest"],
        ["self-hosted", "lab-host-monitored"],
    ]
    assert "No runner has the tags gps, lab-host-monitored. Not run: Board/test_board.py::test_gps" in done.stderr
    assert "has_hw=true" in output.read_text().splitlines()
    results, firmware = tmp_path / "results", tmp_path / "firmware"
    firmware.mkdir()
    for job in (entry["job"] for entry in plan["build"]["include"]):
        run_steps(project, "build", machine := clone(project, job), JOB=job)
        shutil.copy(machine["cwd"] / f"{job}.tar", firmware)
        shutil.copytree(machine["cwd"] / "results", results, dirs_exist_ok=True)
    assert project.compiled_sources()
    for job in (entry["job"] for entry in plan["hw"]["include"]):
        machine = clone(project, job)
        shutil.copytree(firmware, machine["cwd"] / "firmware")
        assert run_steps(project, "hw", machine, JOB=job).counts["passed"] == 1
        shutil.copytree(machine["cwd"] / "results", results, dirs_exist_ok=True)
    assert project.compiled_sources() == []
    machine = clone(project, "merge")
    results = results.rename(machine["cwd"] / "results")
    assert "Merged 4 cells (4 built) and 2 test results" in run_steps(project, "merge", machine)
    assert len(ElementTree.parse(machine["cwd"] / "junit.xml").findall(".//testcase")) == 6
    for name in ("build-2.json", "hw-1.xml"):
        (results / name).unlink()
        assert f"MISSING: {Path(name).stem} has not reported" in run_steps(project, "merge", machine, code=1)


def test_gitlabs_jobs_run_as_written(project):
    pipeline = yaml.safe_load(project.nox("ci_plan", "Host", "--service=gitlab", "--plan=plan.json").stdout)
    assert list(pipeline) == ["stages", "fetch-plan", "build-1", "hw-1", "merge"]
    for job in list(pipeline.values())[1:]:
        done = project.run("bash", "-ec", "\n".join(job["script"]).replace("nox ", f"{project.python} -m nox "))
    assert "Merged 2 cells (2 built) and 1 test result" in done


def test_a_changed_test_gets_its_firmware_built_and_no_change_is_an_empty_plan(project):
    def plan(*flags, **options):
        return json.loads(project.nox("ci_plan", "--changed=HEAD", "--plan=../plan.json", *flags, **options).stdout)

    empty = plan()
    assert [empty[key] for key in ("has_build", "has_hw")] == [False, False]
    project.write("Board/test_board.py", "import pytest\n@pytest.mark.needs('gps')\ndef test_new(dut): pass")
    assert plan("--strict-boards", code=1)["missing_runners"] == [["gps", "lab-host-monitored"]]
    project.write("../list.toml", '[boards.a]\nfqbn = "lab:host:monitored"\nport = "x"\ntags = ["gps"]')
    assert plan("--boards=../list.toml")["cache_key"] == empty["cache_key"]
    assert json.loads((project / "../plan.json").read_text())["build"][0]["cells"] == ["Board:monitored"]
    project.write("Untested/sketch.yaml", profiles("uno"))
    assert plan()["cache_key"] != empty["cache_key"]


def test_a_plan_stays_within_256_jobs(project):
    project.settings(f"runners = {{ all = {['lab-host-monitored', *(f't{n}' for n in range(300))]} }}")
    project.write(
        "Board/test_board.py",
        "import pytest\n" + "".join(f"@pytest.mark.needs('t{n}')\ndef test_{n}(dut): pass\n" for n in range(300)),
    )
    project.write("Untested/sketch.yaml", profiles(*(f"p{n}" for n in range(400))))
    plan = json.loads(project.nox("ci_plan", "--shards=1000").stdout)
    assert [len(plan[key]["include"]) for key in ("build", "hw")] == [254, 2]


def test_shards_merge_without_a_plan(project):
    for number in (1, 2):
        project.nox("build", "Untested", "Board", f"--shard={number}/3", f"--report=parts/{number}.json")
    assert "MISSING: shard 3/3 has not reported" in project.nox("ci_plan", "--merge=parts", code=1)
    project.nox("build", "Untested", "Board", "--shard=3/3", "--report=parts/3.json")
    project.nox("ci_plan", "--merge=parts", "--report=all.json")
    assert [cell["id"] for cell in json.loads((project / "all.json").read_text())["cells"]] == [
        "Board:monitored",
        "Untested:host",
    ]


def test_under_github_actions_diagnostics_are_annotations_and_stay_text(repo, tmp_path):
    repo.sketch("a|b,c/Bad", "#error 50% ::notice::x\n")
    repo.sketch("Broken", yaml="profiles:\n  x:\n    fqbn: uno\n")
    summary = tmp_path / "summary.md"
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_WORKSPACE": str(tmp_path)}
    out = repo.nox("build", code=1, **variables).stdout
    obeyed = re.sub(r"::stop-commands::(\w+)\n.*\n::\1::\n", "", out, flags=re.DOTALL).splitlines()
    assert obeyed[0].startswith("::error file=project/Broken/sketch.yaml,line=3::profile `x`")
    assert obeyed[1:] == ["::error file=project/a|b%2Cc/Bad/Bad.ino,line=1,col=2::#error 50%25 ::notice::x"]
    assert "| a&#124;b,c/Bad:host | failed |" in summary.read_text()


def test_a_test_job_that_ran_nothing_fails_the_merge(project):
    project.nox("ci_plan", "--plan=plan.json")
    project.write("results/hw-1.xml", "<testsuites><testsuite/></testsuites>")
    assert "hw-1 has reported 0 of its 1 tests" in project.nox("ci_plan", "--plan=plan.json", "--merge=results", code=1)
