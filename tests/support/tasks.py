"""Staged task records in a scratch project, and what must always hold for them."""

import json
import re

from aiox_delegate.tasks.gates import commands, pipeline

THEN = "2026-01-01T00:00:00Z"
STAGES = ["draft", "spec", "plan", "implement", "validate", "review", "done"]
WORK = {"diff": "change.patch", "commits": [], "changed_paths": ["src/a.py"]}
PASSING = {"commands": [{"command": "make test", "exit_code": 0}]}
FAILING = {"commands": [{"command": "make test", "exit_code": 2}]}
NEEDS = {
    "plan": {"spec", "plan"},
    "implement": {"plan"},
    "validate": {"implementation"},
    "review": {"validation"},
    "done": {"review"},
}


class Staged:
    """One task that stands at `plan` with a final spec and plan, unless `fields` say otherwise."""

    def __init__(self, root, task_id="T-1", *, base=False, **fields):
        self.root = root
        self.id = task_id
        self.path = root / ".agent/tasks" / f"{task_id}.json"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for name in ("spec.md", "plan.md", "design.md", "notes.md"):
            (root / name).write_text(name)
        record = {"schema_version": 1} if base else {"required_artifacts": []}
        record |= {
            "task_id": task_id,
            "title": "Login",
            "description": "Let users sign in.",
            "status": "active",
            "stage": "plan",
            "priority": "P1",
            "acceptance_criteria": ["A wrong password is refused"],
            "dependencies": [],
            "subtasks": [],
            "artifacts": [{"kind": kind, "ref": f"{kind}.md", "status": "final"} for kind in ("spec", "plan")],
            "gates": [],
            "created_at": THEN,
            "updated_at": THEN,
        }
        self.path.write_text(json.dumps(record | fields, indent=2) + "\n")

    def read(self, ref):
        return json.loads((self.root / ref).read_text("utf-8-sig"))

    @property
    def record(self):
        return self.read(self.path)

    @property
    def stands(self):
        return self.record["stage"], self.record["status"]

    def gate(self, stage):
        return next(gate for gate in self.record["gates"] if gate["to_stage"] == stage)

    def refs(self, kind, status="final"):
        return [each["ref"] for each in self.record["artifacts"] if (each["kind"], each["status"]) == (kind, status)]

    def payload(self, kind):
        (ref,) = self.refs(kind)
        return self.read(ref)["payload"]

    def files(self):
        return {path: path.read_bytes() for path in sorted((self.root / ".agent").rglob("*")) if path.is_file()}

    def attach(self, kind, source, **options):
        given = {"payload": source} if isinstance(source, dict) else {"file": self.root / source}
        return commands.attach(self.path, kind, by="tester", **given, **options)[1]

    def advance(self, workflow, to=None):
        commands.advance(self.path, workflow=workflow, to=to)

    def start(self, run="one"):
        pipeline.start(self.path, run=run, allowed=["src"], checks=["make test"])

    def review(self, run="one", code=0, tree="a1"):
        pipeline.record_review(
            self.path,
            run=run,
            tree=tree,
            diff=str(self.root / "runs" / run / "diff.patch"),
            commits=[],
            changed=["src/a.py"],
            checks=[("make test", code)],
            validated=code == 0,
            verdict="pass" if code == 0 else "fail",
        )

    def complete(self, run="one", **options):
        return pipeline.complete(
            self.path, run=run, summary="Fine", attested=["AC1"], waived=[], reason=None, **options
        )

    def assert_sound(self):
        record = self.record
        self._assert_shape(record)
        kinds = {}
        for each in record["artifacts"]:
            if each["status"] == "final" and (self.root / each["ref"]).is_file():
                kinds.setdefault(each["ref"], set()).add(each["kind"])
        for gate in record["gates"]:
            if gate["status"] in ("passed", "waived"):
                assert STAGES.index(gate["to_stage"]) <= STAGES.index(record["stage"])
                cited = {kind for ref in gate["evidence_refs"] for kind in kinds[ref]}
                assert cited >= (NEEDS.get(gate["to_stage"], set()) if gate["status"] == "passed" else {"decision"})
        assert (record["stage"] == "done") == (record["status"] == "completed")
        if record["stage"] == "done":
            assert all(gate["status"] in ("passed", "waived") for gate in record["gates"])
        if record["updated_at"] != THEN:
            (entry,) = [each for each in self.read(".agent/tasks/index.json")["tasks"] if each["task_id"] == self.id]
            assert self.root / entry.pop("path") == self.path
            assert entry.items() <= record.items()
        self._assert_envelopes()

    def _assert_shape(self, record):
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", record["updated_at"])
        for gate in record["gates"]:
            assert STAGES.index(gate["to_stage"]) == STAGES.index(gate["from_stage"]) + 1
            assert len(set(gate["evidence_refs"])) == len(gate["evidence_refs"])
            assert isinstance(gate["required_artifacts"], list)
            assert isinstance(gate.get("reason", ""), str)
        if "schema_version" in record:
            assert not {"stage_history", "required_artifacts", "source_refs"} & record.keys()
            assert all(each.keys() == {"kind", "ref", "status"} for each in record["artifacts"])

    def _assert_envelopes(self):
        bus = self.root / ".agent/artifacts" / self.id
        paths = sorted(bus.glob("[0-9]*.json"))
        for seq, path in enumerate(paths, 1):
            envelope = self.read(path)
            assert path.stem == f"{seq:03}-{envelope['kind']}"
            assert (envelope["artifact_id"], envelope["seq"]) == (f"{self.id}-{path.stem}", seq)
            assert envelope["agent_id"] and envelope["produced_at"] and isinstance(envelope["payload"], dict)
        if paths:
            state = self.read(bus / "state.json")
            assert [self.root / each["path"] for each in state["artifacts"]] == paths
            assert state["latest_seq"] == len(paths)
