import pytest

from aiox_delegate.tasks.quality import checklist_items


@pytest.mark.parametrize(
    "text",
    [
        "# Release\n\n- a note\n- [ ] The log has\n  an entry\n  - [x] No debug output\n- [ ]\n",
        "1) The log has an entry\r\n2) No debug output\r\n",
        "• The log has an entry\n• No debug output\n```\n- [ ] a sample\n```\n<!--\n- [ ] hidden\n-->",
        "---\ntags:\n  - release\n---\n    - The log has an entry\n    - No debug output",
        "[ ] The log has an entry\n\x1b[32m[X] No debug output\x1b[0m",
    ],
)
def test_items_as_people_type_them(text):
    assert checklist_items(text) == ["The log has an entry", "No debug output"]
