"""Reading a made-up change, so that a review which follows finds its modules imported and its patterns compiled."""

from aiox_delegate.reports import executor_report
from aiox_delegate.testcode import file_roles
from aiox_delegate.testcode.context import Story
from aiox_delegate.testcode.read_text import read_text


def rehearse() -> None:
    path = "sample.py"
    file_roles.wants_content(path)
    read_text([(path, b"rate = 1\n", b"rate = 2\n")], Story("Raise the rate."), find_tests=lambda _: [])
    executor_report.admissions("Done.")
