"""Running a session that the manual shows."""

import re


def replay(project, session):
    """Runs each `$` line. The lines below it must be printed, in their order, with `…` standing for any text."""
    for step in f"\n{session}".replace("\\\n", "").split("\n$ ")[1:]:
        command, *shown = step.splitlines()
        result = project.call("sh", "-c", command)
        assert "ERROR=" not in result.err or any(line.startswith("ERROR=") for line in shown), result
        printed = iter((result.out + result.err).splitlines())
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert any(re.fullmatch(pattern, each) for each in printed), (line, result)
