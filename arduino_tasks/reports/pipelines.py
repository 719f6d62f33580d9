"""A CI plan as GitHub Actions and GitLab take it. Runner tags are the only text of the user's that gets in."""

from __future__ import annotations

import shlex

from arduino_tasks.state.ci_plan import CiJob, CiPlan

HOSTED_RUNNER = "ubuntu-latest"


def github(plan: CiPlan) -> dict[str, object]:
    """The planning step's outputs. GitHub refuses an empty matrix, so jobs must check `has_build` or `has_hw`."""
    builds = []
    for number, job in enumerate(plan.build, 1):
        builds.append({"job": job.name, "shard": f"{number}/{len(plan.build)}"})
    tests = []
    for job in plan.hw:
        runner = ["self-hosted", *job.tags] if job.tags else [HOSTED_RUNNER]
        tests.append({"job": job.name, "runner": runner})
    return {
        "build": {"include": builds},
        "hw": {"include": tests},
        "has_build": bool(builds),
        "has_hw": bool(tests),
        "cache_key": plan.cache_key,
        "missing_runners": [job.tags for job in plan.missing],
    }


def gitlab(plan: CiPlan, plan_file: str, session_prefix: str) -> dict[str, object]:
    """A child pipeline. Artifacts pass from stage to stage, since `needs` may name only 50 jobs."""
    if not plan.build and not plan.hw:  # GitLab refuses a pipeline with no job.
        return {"nothing-to-do": {"script": ["echo No cell or test is selected."]}}

    def nox(session: str, *arguments: str) -> str:
        return shlex.join(["nox", "-s", session_prefix + session, "--", f"--plan={plan_file}", *arguments])

    def build_job(job: CiJob) -> dict[str, object]:
        return {
            "stage": "build",
            "cache": {"key": f"{plan.cache_key}-{job.name}", "paths": [".cache"]},
            "script": [
                nox("build", f"--job={job.name}", f"--report=results/{job.name}.json", "--export=.export"),
                f"mkdir -p firmware && tar -cf firmware/{job.name}.tar -C .export .",
            ],
            "artifacts": {"when": "always", "paths": ["results", "firmware"]},
        }

    def hw_job(job: CiJob) -> dict[str, object]:
        script = []
        if plan.build:
            script.append('for archive in firmware/*.tar; do tar -xf "$archive"; done')
        script.append(nox("hw", f"--job={job.name}", f"--junitxml=results/{job.name}.xml"))
        definition: dict[str, object] = {
            "stage": "hw",
            "script": script,
            "artifacts": {"when": "always", "paths": ["results"]},
        }
        if job.tags:
            definition["tags"] = job.tags
        return definition

    pipeline: dict[str, object] = {"stages": ["plan", "build", "hw", "merge"]}
    pipeline["fetch-plan"] = {
        "stage": "plan",
        "needs": [{"pipeline": "$PARENT_PIPELINE_ID", "job": "plan"}],
        "inherit": {"default": ["image"]},
        "script": [shlex.join(["test", "-f", plan_file])],
        "artifacts": {"paths": [plan_file]},
    }
    for job in plan.build:
        pipeline[job.name] = build_job(job)
    for job in plan.hw:
        pipeline[job.name] = hw_job(job)
    pipeline["merge"] = {
        "stage": "merge",
        "when": "always",
        "script": [nox("ci_plan", "--merge=results", "--report=report.json", "--junit=junit.xml")],
        "artifacts": {"when": "always", "paths": ["report.json"], "reports": {"junit": "junit.xml"}},
    }
    return pipeline
