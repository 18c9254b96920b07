"""Foundry tasks for the scripted executor, and batches of them."""

import json

from support.project import eventually


def task(project, name, *scripts, **fields):
    project.script(*scripts or [f"echo {name} > shop/{name}.py"], marker=f"Build part {name}.")
    return {
        "task_id": name,
        "intent": f"Part {name}",
        "instructions": f"Build part {name}.",
        "acceptance_criteria": ["The part is there"],
        "affects_files": [f"shop/{name}.py"],
        "status": "pending",
    } | fields


def listed(project, *tasks):
    project.commit({"tasks.json": json.dumps(tasks, indent=2) + "\n"})


def batch(project, *arguments, source="tasks.json"):
    return project.delegate("batch", source, "--json", *arguments)


def statuses(result):
    return {entry["id"]: entry["status"] for entry in result.json["tasks"]}


def filed(project):
    return {entry["task_id"]: entry["status"] for entry in json.loads(project.read("tasks.json"))}


def times_run(project, name):
    return sum(f"Build part {name}." in prompt.read_text() for prompt in project.stage.glob("calls/*/prompt"))


def gate(name):
    """A script that waits until `open_gate` is called."""
    return f'touch "$STAGE/{name}.reached"; until [ -e "$STAGE/{name}.open" ]; do sleep 0.02; done'


def is_at_gate(project, name):
    return (project.stage / f"{name}.reached").exists()


def open_gate(project, name):
    (project.stage / f"{name}.open").touch()


def until_at_gate(project, name):
    eventually(lambda: is_at_gate(project, name), 150)
