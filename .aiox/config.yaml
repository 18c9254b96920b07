# This repository delegates its own work with these settings. `aiox-delegate doctor` shows them all.

dev:
  execution_mode: delegate

external_executors:
  enabled: true

review:
  checks:  # .ci/run makes the virtual environment.
    - .venv/bin/ruff check .
    - .venv/bin/ruff format --check .
    - .venv/bin/mypy
    - .venv/bin/python -m pytest -q -n auto tests/model tests/formats tests/providers
  checklist:
    - id: layers
      text: Imports point one way
      command: .venv/bin/lint-imports
    - id: manual
      text: README.md and docs/ say what is true after this change

worktree:
  setup: [bin/aiox-delegate --version]
