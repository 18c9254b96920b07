"""Staged task records that are ready to be delegated."""

import json

CHECK = "grep -q weight shop/price.py"


def record_path(name):
    return f".agent/tasks/{name}.json"


def planned(project, name, check=CHECK, **fields):
    record = {
        "task_id": name, "title": f"Part {name}", "description": f"Build part {name}.", "status": "active",
        "stage": "plan", "priority": "P1", "acceptance_criteria": ["It is there"], "dependencies": [], "subtasks": [],
        "required_artifacts": [], "gates": [], "validation_commands": [check],
        "artifacts": [{"kind": kind, "ref": "README.md", "status": "final"} for kind in ("spec", "plan")],
        "created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z",
    }  # fmt: skip
    project.commit({record_path(name): json.dumps(record | fields)})


def stored(project, name):
    return json.loads(project.read(record_path(name)))
