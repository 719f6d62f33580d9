# What every job needs. GitLab caches only what lies within the checkout, hence the two folders.
workflow:
  rules:
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always

variables:
  XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  ARDUINO_DIRECTORIES_DATA: $CI_PROJECT_DIR/.cache/arduino15
  # Boards must be locked in one place for all jobs on a runner, and not in each job's own cache.
  ARDUINO_TASKS_LOCK_DIR: /tmp/arduino-tasks-locks

default:
  image: python:3.12
  before_script:
    - python3 -m venv .venv && . .venv/bin/activate
    - pip install "arduino-tasks"
    - mkdir -p .cache && echo '*' > .cache/.gitignore
    - case $(uname -m) in aarch64) cpu=ARM64 ;; armv7l) cpu=ARMv7 ;; *) cpu=64bit ;; esac
    - >-
      command -v arduino-cli ||
      curl -fsSL https://downloads.arduino.cc/arduino-cli/arduino-cli_latest_Linux_$cpu.tar.gz
      | tar -xz -C .venv/bin arduino-cli
