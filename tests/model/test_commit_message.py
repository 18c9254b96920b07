"""The default commit message. tests/api/test_commitlint.py holds the same messages against commitlint itself."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.api.commit_message import default_message, trailer
from aiox_delegate.tasks.work_kind import Work
from support.commit_cases import CASES


@pytest.mark.parametrize(("work", "header"), CASES, ids=lambda value: value if isinstance(value, str) else "")
def test_the_header(work, header):
    lines = default_message(work).split("\n")
    assert lines[0] == header and lines[-1] == trailer(work.run)


def test_a_title_that_was_cut_stands_whole_in_the_body():
    title = "Let a customer choose between all of the delivery options that serve their postcode at checkout"
    assert title in " ".join(default_message(Work(run="r", title=title)).split())


def test_two_long_names_keep_different_trailers():
    assert trailer("x" * 96) != trailer("x" * 96 + "-2")


@given(
    st.text(max_size=300),
    st.none() | st.text("aB1.- \n", max_size=40),
    st.text("ab-", min_size=1, max_size=110),
    st.sampled_from(["", "Type: bug"]),
    st.sampled_from(["", "Subject: fix: "]),
    st.text(max_size=100),
)
def test_any_task_gives_a_conventional_message(title, task_id, run, task_file, lead, said):
    work = Work(run=run, title=title, task_id=task_id, task_file=task_file, criteria=[said], report=lead + said)
    header, *others = default_message(work).split("\n")
    subject = re.fullmatch(r"[a-z]+(?:\(.+\))?: (\S.*)", header)[1]
    assert subject[0] == subject[0].lower() and subject[-1] not in ". "
    assert len(header) <= 72 and others[0] == "" and all(len(line) <= 100 for line in others)
