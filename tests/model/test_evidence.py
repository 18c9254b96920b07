import pytest

from aiox_delegate.tasks.gates.requirements import PayloadEvidence, payload_commands, payload_fault, payload_scope

OK = {"command": "a", "exit_code": 0}


@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        ("implementation", {"diff": "x.patch", "commits": [], "changed_paths": ["a"]}),
        ("implementation", {"diffSummary": "+1", "commit": "abc", "files-changed": ["a"]}),
        ("validation", {"commands": [OK]}),
        ("validation", {"commands": ["a"], "status": "PASS", "failed": 0}),
        ("validation", {"command": "a", "exitCode": 0}),
        ("validation", {"results": [{"cmd": "a", "passed": True}]}),
        ("review", {"verdict": "Approved", "findings": [{"severity": "minor"}]}),
        ("review", {"blocking_findings": 0}),
        ("published-doc", {"paths": ["docs/a.md"]}),
    ],
)
def test_payloads_that_are_evidence(kind, payload):
    assert payload_fault(PayloadEvidence(payload), kind, "T-1") is None


@pytest.mark.parametrize(
    ("kind", "payload", "says"),
    [
        ("implementation", {}, "diff, commits, changed_paths"),
        ("implementation", {"diff": "", "commits": [], "changed_paths": []}, "does not record diff"),
        ("validation", {"status": "pass"}, "no commands"),
        ("validation", {"commands": ["a"]}, "no passing result"),
        ("validation", {"commands": [OK, "b"]}, "no passing result"),
        ("validation", {"commands": [OK], "status": "PARTIAL"}, "no passing result"),
        ("validation", {"commands": [OK], "failures": ["x"]}, "no passing result"),
        ("validation", {"commands": [{"command": "a", "status": "NOT_RUN"}], "status": "pass"}, "failure: a"),
        ("validation", {"commands": [OK, {"command": "b", "exit_code": None}], "passed": True}, "failure: b"),
        ("review", {"summary": "looks fine"}, "no verdict"),
        ("review", {"verdict": "changes_requested", "blocking_findings": []}, "no passing verdict"),
        ("review", {"verdict": "pass", "blocking_findings": ["leak"]}, "blocking"),
        ("review", {"verdict": "pass", "findings": [{"severity": "Blocker"}]}, "blocking"),
        ("published-doc", {"status": "failed"}, "failure"),
    ],
)
def test_payloads_that_are_not(kind, payload, says):
    assert says in payload_fault(PayloadEvidence(payload), kind, "T-1")


def test_an_envelope_must_be_of_this_task_and_kind():
    assert "task T-2" in payload_fault(PayloadEvidence({"verdict": "pass"}, "T-2", "review"), "review", "T-1")
    assert "kind note" in payload_fault(PayloadEvidence({"verdict": "pass"}, "T-1", "note"), "review", "T-1")
    assert payload_fault(PayloadEvidence({}, "EPIC-1", "plan"), "spec", "T-1") is None


@pytest.mark.parametrize(
    "payload",
    [
        {"allowed_paths": ["src"], "forbidden_paths": ["src/db"]},
        {"writableScope": ["src"], "Do Not Touch": "src/db"},
        {"scope": {"allow": [{"path": "src"}], "deny": ["src/db"]}},
        {"writable_scope": {"allowed": ["src", 3, ""], "forbidden": ["src/db"]}},
    ],
)
def test_scope_under_its_common_names(payload):
    assert payload_scope(payload) == (["src"], ["src/db"])


def test_a_sentence_is_no_scope():
    assert payload_scope({"scope": "The login page"}) == ([], [])


def test_commands_keep_their_order_and_come_once():
    assert payload_commands({"validation_commands": ["b", {"command": "a"}], "checks": "b"}) == ["b", "a"]
