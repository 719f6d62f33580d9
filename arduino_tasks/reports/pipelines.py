"""A plan as GitHub Actions and GitLab take it. Of the user's text, only runners' tags get into either."""

from __future__ import annotations

import shlex
from typing import Any

from arduino_tasks.state.ci_plan import CiJob, CiPlan

HOSTED_RUNNER = "ubuntu-latest"


def github(plan: CiPlan) -> dict[str, Any]:
    """GitHub refuses an empty matrix, so a job must first look at `has_build` or `has_hw`."""
    builds = [{"job": job.name, "shard": f"{n}/{len(plan.build)}"} for n, job in enumerate(plan.build, 1)]
    tests = [
        {"job": job.name, "runner": ["self-hosted", *job.tags] if job.tags else [HOSTED_RUNNER]} for job in plan.hw
    ]
    return {
        "build": {"include": builds},
        "hw": {"include": tests},
        "has_build": bool(builds),
        "has_hw": bool(tests),
        "cache_key": plan.cache_key,
        "missing_runners": [job.tags for job in plan.missing],
    }


def gitlab(plan: CiPlan, plan_file: str, session_prefix: str) -> dict[str, Any]:
    """Artifacts travel from stage to stage, since `needs` may name only 50 jobs."""
    if not plan.build and not plan.hw:  # GitLab refuses a pipeline with no job.
        return {"nothing-to-do": {"script": ["echo No cell or test is selected."]}}

    def nox(session: str, *arguments: str) -> str:
        return shlex.join(["nox", "-s", session_prefix + session, "--", f"--plan={plan_file}", *arguments])

    def build(job: CiJob) -> dict[str, Any]:
        return {
            "stage": "build",
            "cache": {"key": f"{plan.cache_key}-{job.name}", "paths": [".cache"]},
            "script": [
                nox("build", f"--job={job.name}", f"--report=results/{job.name}.json", "--export=.export"),
                f"mkdir -p firmware && tar -cf firmware/{job.name}.tar -C .export .",
            ],
            "artifacts": {"when": "always", "paths": ["results", "firmware"]},
        }

    def test(job: CiJob) -> dict[str, Any]:
        unpack = ['for archive in firmware/*.tar; do tar -xf "$archive"; done'] if plan.build else []
        return {
            "stage": "hw",
            "script": [*unpack, nox("hw", f"--job={job.name}", f"--junitxml=results/{job.name}.xml")],
            "artifacts": {"when": "always", "paths": ["results"]},
        } | ({"tags": job.tags} if job.tags else {})

    return {
        "stages": ["plan", "build", "hw", "merge"],
        "fetch-plan": {
            "stage": "plan",
            "needs": [{"pipeline": "$PARENT_PIPELINE_ID", "job": "plan"}],
            "inherit": {"default": ["image"]},
            "script": [shlex.join(["test", "-f", plan_file])],
            "artifacts": {"paths": [plan_file]},
        },
        **{job.name: build(job) for job in plan.build},
        **{job.name: test(job) for job in plan.hw},
        "merge": {
            "stage": "merge",
            "when": "always",
            "script": [nox("ci_plan", "--merge=results", "--report=report.json", "--junit=junit.xml")],
            "artifacts": {"when": "always", "paths": ["report.json"], "reports": {"junit": "junit.xml"}},
        },
    }
