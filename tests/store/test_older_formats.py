"""Versions 1 and 2 said in words what later records say in fields."""

import json

import pytest

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.review import Rulings
from aiox_delegate.model.rulings import settled
from aiox_delegate.store.records import Store
from aiox_delegate.verdict import next_step

SETUP = "the cause lies with this machine or the configuration, so another attempt would not help"
RUN = {"version": 2, "name": "r", "slug": "r", "created_ns": 1, "provider": "codex", "status": "completed"}
RUN |= dict.fromkeys(("run_dir", "checkout", "root", "workdir"), ".")


@pytest.fixture
def stored(tmp_path):
    record = Store(tmp_path / ".git/aiox").record("r")
    record.folder.mkdir(parents=True)

    def read_back(document, data):
        getattr(record, document).path.write_text(json.dumps(data))
        return getattr(record, document).read()

    return read_back


def review_with(item, message, *, criteria=(), **more):
    finding = {"item": item, "path": ".env", "message": message, **more}
    checklist = [{"id": item, "status": "fail", "evidence": ""}]
    empty = {"verdict": "fail", "run": "r", "trees": {}, "changes": [], "checks": []}
    return empty | {"checklist": checklist, "criteria": criteria, "findings": [finding]}


def test_a_criterions_finding_stays_until_the_criterion_is_waived(stored):
    criteria = [{"id": "a/AC1", "text": "", "status": "fail", "evidence": ""}]
    review = stored("review", review_with("criteria", "a/AC1: the judge says no: it is missing", criteria=criteria))
    assert len(settled(review, Rulings()).failures) == 1
    assert settled(review, Rulings(waived={"a/AC1": "fine"})).findings == ()


def test_a_finding_knows_its_check(stored):
    review = stored("review", review_with("checks", "`npm test` exited with 1; see `x` "))
    assert review.findings[0].command == "npm test"


def test_an_overwritten_file_leads_to_restore(stored):
    old = review_with("scope", "this protected file, which git ignores, was changed or deleted")
    assert next_step.for_a_task("r", stored("run", RUN), stored("review", old)).startswith("aiox-delegate restore")


def test_a_run_and_a_batch_that_lack_setup_say_so(stored):
    assert stored("run", RUN | {"status": "blocked", "reason": f"{SETUP}. checks: ..."}).lacks_setup
    assert not stored("run", RUN | {"status": "blocked", "reason": "stuck"}).lacks_setup
    old = review_with("execution", f"task a is blocked: {SETUP}", rule="task-blocked", status="open", task="a")
    assert next_step.MEND_FIRST in next_step.for_a_batch("r", stored("run", RUN), stored("review", old))


def test_a_batch_knows_its_finished_tasks(stored):
    set_aside = {"a": ["skipped", "already done"], "b": ["skipped", "it depends on shelved work"]}
    old = {"sources": [], "needs": {}, "set_aside": set_aside, "order": ["a", "b"], "parallel": 1, "base": ""}
    assert stored("batch", old).finished == ("a",)


def test_the_words_of_a_record_that_has_the_fields_are_not_read(stored):
    assert not stored("run", RUN | {"reason": SETUP, "lacks_setup": False}).lacks_setup
    assert stored("review", review_with("checks", "`npm test` exited", remedy=None)).findings[0].command is None


@pytest.mark.parametrize("data", [[], "text", {"findings": [1]}, {"findings": [{"item": "scope", "message": 1}]}])
def test_a_damaged_review_is_still_named_as_such(stored, data):
    with pytest.raises(InputError, match="damaged"):
        stored("review", data)
