"""What a task asks to have checked, and no check runs, has not passed."""

import pytest

from support.project import EDIT, STORY, STORY_TEXT

SMOKE = "sh smoke.sh --all"


@pytest.mark.parametrize(
    ("section", "given", "status"),
    [
        ("## Checks\n\n- The page should load in Safari", "true", "open"),
        (f"## Testing\n\n- `{SMOKE}`", "true", "open"),
        (f"## Testing\n\n- `{SMOKE}`", SMOKE, "pass"),
        ("## Testing\n\n- Cover the empty parcel", "true", "pass"),
    ],
)
def test_a_check_that_is_not_run_keeps_the_item_open(project, section, given, status):
    project.commit({STORY: f"{STORY_TEXT}\n{section}\n", "smoke.sh": "true\n"})
    run = project.run(EDIT, "--check", given)
    assert project.review(run).items["checks"] == status
    assert project.accept(run).code == 0
