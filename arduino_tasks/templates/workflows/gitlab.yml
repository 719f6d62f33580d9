# Copy to .gitlab-ci.yml, and gitlab-setup.yml to .gitlab-setup.yml. Your noxfile must import build, ci_plan and hw,
# and requirements.txt must name arduino-tasks and whatever your tests import.
include:
  - local: .gitlab-setup.yml

plan:
  stage: build
  variables:
    GIT_DEPTH: "0"
  script:
    - >-
      nox -s ci_plan -- --service=gitlab --plan=plan.json
      ${CI_MERGE_REQUEST_DIFF_BASE_SHA:+--changed=$CI_MERGE_REQUEST_DIFF_BASE_SHA} > jobs.yml
  artifacts:
    paths: [plan.json, jobs.yml]

arduino:
  stage: test
  variables:
    PARENT_PIPELINE_ID: $CI_PIPELINE_ID
  trigger:
    include:
      - local: .gitlab-setup.yml
      - artifact: jobs.yml
        job: plan
    strategy: depend
