"""A review in words: short for an agent, in full as JSON and markdown."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict, replace

from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import one_line, plural, shorten

MOST_BYTES = 4000
_LINE = 240


def facts(run: Run, review: Review, next_step: str) -> dict[str, Any]:
    place = {"run_dir": str(run.run_dir), "status": run.status, "diff": str(run.run_dir / "diff.patch")}
    return asdict(review) | place | _decision(run) | {"next": next_step}


def _decision(run: Run) -> dict[str, str | None]:
    return {"decision": run.decision, "saved": run.saved, "commit": run.commit}


def size(review: Review) -> str:
    added, removed = sum(each.added for each in review.changes), sum(each.removed for each in review.changes)
    return f"{plural(len(review.changes), 'file')}, +{added} -{removed}"


def describe(finding: Finding) -> str:
    return f"{finding.item}: {finding.path + ': ' if finding.path else ''}{finding.message}"


def remarks(review: Review) -> Iterator[str]:
    yield from review.notes
    if review.confinement:
        yield f"checks ran {review.confinement}"
    if review.ignored:
        yield "ignored files changed: " + ", ".join(f"{name} ({count})" for name, count in review.ignored.items())
    if review.caches or review.check_outputs:
        counts = {"cache file": review.caches, "check output": review.check_outputs}
        yield "left out: " + " and ".join(plural(count, noun) for noun, count in counts.items() if count)
    if review.user_edits:
        yield f"your own later edits: {', '.join(review.user_edits[:20])}"


def short(run: Run, review: Review, next_step: str, extra: dict[str, str | None] | None = None) -> dict[str, str]:
    """Under 4 KB as `KEY=value` lines, whatever the diff: failures first, then what is left to judge."""
    head = {"verdict": review.verdict, **_decision(run), **(extra or {}), "changes": size(review)}
    head |= {status: ",".join(review.ids(status))[:_LINE] for status in ("fail", "open", "waived", "pass")}
    folder = f"{run.run_dir}/" if _bytes("", str(run.run_dir)) < 600 else "RUN_DIR/"
    foot = {"diff": f"{folder}diff.patch", "report": f"{folder}review.md", "next": next_step}
    head = {key: value for key, value in head.items() if value}
    explained = {finding.item for finding in review.findings} | {"criteria"}
    to_judge = [_brief(finding) for finding in review.findings if finding.status == "open"]
    to_judge += [
        f"{each.id}: {each.evidence}" for each in review.checklist if each.status == "open" and each.id not in explained
    ]
    to_judge += [f"{each.id}: {each.text}" for each in review.criteria if each.status == "open"]
    unjudged = review.status_of("traceability") == "open"
    groups = {
        "finding": [_brief(finding) for finding in review.failures[:50]],
        "output": [finding.detail[-600:] for finding in review.failures if finding.detail],
        "to_judge": to_judge,
        "new_dependency": list(review.new_dependencies),
        "note": list(remarks(review)),
        "claim": [f"{each.path}: {', '.join(each.criteria) or 'unclaimed'}" for each in review.claims[:50] if unjudged],
    }
    room = MOST_BYTES - 60 - sum(_bytes(key, value or "") for key, value in (head | foot).items())
    chosen: dict[str, dict[str, str]] = {name: {} for name in groups}
    # Each group gets a share first, so that a flood of findings hides no other kind of news.
    for most in (2, 8, 50):
        for name, lines in groups.items():
            for number, line in enumerate(lines[:most], 1):
                key, value = f"{name}_{number}", line if name == "output" else shorten(line, _LINE)
                if key not in chosen[name]:
                    if _bytes(key, value) > room:
                        break
                    room -= _bytes(key, value)
                    chosen[name][key] = value
    hidden = len(review.failures) - len(chosen["finding"]) + len(to_judge) - len(chosen["to_judge"])
    body = {key: value for lines in chosen.values() for key, value in lines.items()}
    more = {"more": f"{hidden} further points are in the report"} if hidden else {}
    return {key: value for key, value in (head | body | more | foot).items() if value}


def _brief(finding: Finding) -> str:
    """A long path loses its middle, so that the message keeps its place."""
    path = finding.path or ""
    return describe(replace(finding, path=f"{path[:50]}...{path[-70:]}") if len(path) > 125 else finding)


def _bytes(key: str, value: str) -> int:
    return len(f"{key}={one_line(value)}\n".encode())
