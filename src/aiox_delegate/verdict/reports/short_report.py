"""A review for a script or an agent: as a few short lines, or in full as JSON."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import asdict

from aiox_delegate.model.errors import some
from aiox_delegate.model.review import MISSING_EVIDENCE, CheckResult, CriterionResult, Finding, Item, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import one_line, plural, shorten

MOST_BYTES = 4000
_LINE = 240
_SETTLED_AS = {"command": "proven", "judge": "judged", "attestation": "attested", "waiver": "waived"}
_ROOM_FOR_MORE = 60  # The line that says how many others were left out.
_SHARES = (1, 2, 8, 50, MOST_BYTES)
_WIDTHS = (_LINE, 160, 100, 60, 30)  # Of a criterion's text, as the review gets fuller.
_NARROWEST_FAILURE = 120
_MOST_CLAIMS = 50
_NEVER_DROPPED = ("finding", "doubt", "to_judge")

Lines = dict[str, str]
Groups = dict[str, list[Lines]]  # Each kind of news, as entries that are printed whole or not at all.


def facts(run: Run, review: Review, next_step: str) -> dict[str, Any]:
    place = {"run_dir": str(run.run_dir), "status": run.status, "diff": str(run.run_dir / "diff.patch")}
    rulings = {"attested": review.rulings.attested, "waived": review.rulings.waived}
    return (
        asdict(review)
        | {"rulings": rulings, "to_settle": review.to_settle}
        | place
        | _decision(run)
        | {"next": next_step}
    )


def _decision(run: Run) -> dict[str, str | None]:
    return {"decision": run.decision, "saved": run.saved, "commit": run.commit, "branch": run.branch, "kept": run.kept}


def size(review: Review) -> str:
    added, removed = sum(each.added for each in review.changes), sum(each.removed for each in review.changes)
    return f"{plural(len(review.changes), 'file')}, +{added} -{removed}"


def state_of(finding: Finding) -> str:
    return "doubt" if finding.doubt and finding.status == "open" else standing(finding)


def problems_of(review: Review) -> list[Finding]:
    """All the findings, and one for each item that fails without any, so that no failure goes unshown."""
    explained = {finding.item for finding in review.failures}
    bare = [item for item in review.checklist if item.status == "fail" and item.id not in explained]
    return [*(Finding(item.id, None, item.evidence, rule=item.id) for item in bare), *review.findings]


def describe(finding: Finding) -> str:
    return ": ".join(filter(None, (finding.item, finding.place, finding.message)))


def standing(entry: CriterionResult | Item | Finding) -> str:
    """One word that tells what was proven from what was judged, and from what is only the caller's word."""
    if entry.status == "pass" and entry.by:
        return _SETTLED_AS[entry.by]
    return entry.status


def remarks(review: Review) -> Iterator[str]:
    yield from review.notes
    yield from dict.fromkeys(_still_failing(check) for check in review.checks if check.is_excused)
    for item in review.checklist:  # Of an item that passes, only the name is shown otherwise.
        _, label, gaps = item.evidence.partition(MISSING_EVIDENCE)
        if item.status == "pass" and gaps:
            yield label + gaps
    if review.confinement:
        yield f"checks ran {review.confinement}"
    if review.ignored:
        yield "ignored files changed: " + ", ".join(f"{name} ({count})" for name, count in review.ignored.items())
    if review.caches or review.check_outputs:
        counts = {"cache file": review.caches, "check output": review.check_outputs}
        yield "left out: " + " and ".join(plural(count, noun) for noun, count in counts.items() if count)
    if review.user_edits:
        yield f"your own later edits: {', '.join(review.user_edits[:20])}"


def _still_failing(check: CheckResult) -> str:
    """A pass must not hide that these tests say nothing about the change."""
    tests = f": {some(check.already_failing, 3)}" if check.already_failing else ""
    return f"`{check.command}` still fails, as it did at the baseline{tests}"


def short(run: Run, review: Review, next_step: str, extra: dict[str, str | None] | None = None) -> Lines:
    """Under 4 KB as `KEY=value` lines, whatever the diff: failures, then doubts, then what is left to judge.

    When it is full, the executor's claims go first. Then repeated words are said once, and long texts lose their ends.
    """
    head = _head(run, review, extra or {})
    foot = _foot(run, review, next_step)
    room = MOST_BYTES - _ROOM_FOR_MORE - _size(head | foot)
    groups = _groups(review)
    if _total(groups) <= room:
        return head | _flat(groups) | _flat(_fitting(_executors_word(review), room - _total(groups))) | foot
    for width in _WIDTHS:
        groups |= _condensed(review, width)
        if _total(_core(groups)) <= room:
            break
    chosen = _fitting(groups, room)
    left_out = sum(len(groups[name]) - len(chosen[name]) for name in groups)
    more = {"more": f"{plural(left_out, 'further line')}: see the report"} if left_out else {}
    return head | _flat(chosen) | more | foot


def _head(run: Run, review: Review, extra: dict[str, str | None]) -> Lines:
    head = {"verdict": review.verdict, **_decision(run), **extra, "changes": size(review)}
    for status in ("fail", "open", "waived", "pass"):
        head[status] = ",".join(review.ids(status))[:_LINE]
    settled: list[CriterionResult | Item] = [
        *review.criteria,
        *(item for item in review.checklist if item.id != "criteria"),
    ]
    for word in ("proven", "judged", "attested"):
        head[word] = shorten(",".join(each.id for each in settled if standing(each) == word), _LINE // 2)
    return {key: value for key, value in head.items() if value}


def _foot(run: Run, review: Review, next_step: str) -> Lines:
    folder = f"{run.run_dir}/" if _size({"": str(run.run_dir)}) < 600 else "RUN_DIR/"
    foot = {"diff": f"{folder}diff.patch", "report": f"{folder}review.md", "next": next_step}
    if review.verdict == "needs-review" and run.decision is None:
        return {"to_settle": shorten(",".join(review.to_settle), 4 * _LINE)} | foot
    return foot


def _groups(review: Review) -> Groups:
    outputs = [finding.detail[-600:] for finding in review.failures if finding.detail]
    advice = dict.fromkeys(check.advice for check in review.checks if check.advice and not check.is_excused)
    return {
        "advice": [{f"advice_{number}": shorten(text, 3 * _LINE)} for number, text in enumerate(advice, 1)],
        "finding": _numbered("finding", map(_brief, review.failures)),
        "output": [{f"output_{number}": text} for number, text in enumerate(outputs, 1)],
        "doubt": [_doubt(number, finding, _LINE) for number, finding in enumerate(review.doubts, 1)],
        "executor_admits": _numbered("executor_admits", review.admissions),
        "to_judge": _numbered("to_judge", _to_judge(review)),
        "step": _numbered("step", _open_steps(review)),
        "new_dependency": _numbered("new_dependency", review.new_dependencies),
        "note": _numbered("note", remarks(review)),
        "test": _numbered("test", _named_tests(review)),
    }


def _executors_word(review: Review) -> Groups:
    said = shorten(review.executor_report.strip(), 2 * _LINE)
    return {"executor_says": [{"executor_says": said}] if said else [], "claim": _numbered("claim", _claims(review))}


def _condensed(review: Review, width: int) -> Groups:
    """Failures with the same message share it, and so do the tests of one file."""
    failure_width = max(width, _NARROWEST_FAILURE)
    failures = [(shorten(f"{each.item}: {each.message}", failure_width), _place(each)) for each in review.failures]
    tests = []
    for criterion in review.criteria:
        for test in criterion.tests:
            file, _, name = test.id.partition("::")
            proof = "proven" if test.proven else "not proven"
            label = f"{proof} in {file}" if name else proof
            tests.append((shorten(label, _LINE), shorten(f"{criterion.id} {name or file}", _LINE)))
    return {
        "finding": _numbered("finding", _said_once(failures), 3 * _LINE),
        "doubt": [_doubt(number, finding, failure_width) for number, finding in enumerate(review.doubts, 1)],
        "to_judge": _numbered("to_judge", _to_judge(review), width),
        "test": _numbered("test", _said_once(tests), 3 * _LINE),
    }


def _said_once(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """Lines of `label: this, that`. Each label's first line comes before any label's second."""
    rows: dict[str, list[str]] = {}
    for label, member in dict.fromkeys(pairs):
        own = rows.setdefault(label, [""])
        if own[-1] and len(own[-1]) + len(member) > 2 * _LINE - 10:
            own.append("")
        own[-1] = ", ".join(filter(None, (own[-1], member)))
    ranked = [(rank, label, row) for label, own in rows.items() for rank, row in enumerate(own)]
    return [f"{label}: {row}" if row else label for _, label, row in sorted(ranked, key=lambda each: each[0])]


def _core(groups: Groups) -> Groups:
    """Every failure, doubt, criterion and named test, and the first of each other kind of news."""
    return {name: entries if name in (*_NEVER_DROPPED, "test") else entries[:1] for name, entries in groups.items()}


def _numbered(name: str, lines: Iterable[str], width: int = _LINE) -> list[Lines]:
    return [{f"{name}_{number}": shorten(line, width)} for number, line in enumerate(lines, 1)]


def _doubt(number: int, finding: Finding, width: int) -> Lines:
    entry = {f"doubt_{number}": shorten(f"{finding.id} {_brief(finding)}", _LINE)}
    if finding.detail:
        entry[f"doubt_{number}_shows"] = shorten(finding.detail, width)
    return entry


def _to_judge(review: Review) -> Iterator[str]:
    yield from (_brief(each) for each in review.findings if each.status == "open" and not each.doubt)
    explained = {finding.item for finding in review.findings} | {"criteria"}
    for item in review.checklist:
        if item.status == "open" and item.id not in explained:
            yield f"{item.id}: {item.evidence}"
    yield from (f"{each.id}: {each.text}" for each in review.criteria if each.status == "open")


def _open_steps(review: Review) -> list[str]:
    """The steps that the criteria will not settle come first."""
    left = [step for step in review.steps if not step.done and step.needs != "its criterion"]
    left.sort(key=lambda step: step.needs == "criteria")
    return [f"{step.id}: {shorten(step.text, 150)} ({step.evidence})" for step in left]


def _named_tests(review: Review) -> Iterator[str]:
    for criterion in review.criteria:
        for test in criterion.tests:
            yield f"{criterion.id}: {test.id} is {'proven' if test.proven else 'not proven'}"


def _claims(review: Review) -> Iterator[str]:
    """Claims are left out if a judge has traced the files, or if the executor's report traces none."""
    if review.status_of("traceability") == "open" and any(claim.criteria for claim in review.claims):
        for claim in review.claims[:_MOST_CLAIMS]:
            yield f"{claim.path}: {', '.join(claim.criteria) or 'the report gives no criterion for it'}"


def _fitting(groups: Groups, room: int) -> Groups:
    """Starts from what must stay. If not even that fits, each kind gets a share, so that a flood hides no other."""
    essential = {name: entries if name in _NEVER_DROPPED else [] for name, entries in groups.items()}
    chosen = next(start for start in (_core(groups), essential, {}) if _total(start) <= max(room, 0))
    chosen = {name: list(chosen.get(name, ())) for name in groups}
    room -= _total(chosen)
    for share in _SHARES:
        for name, entries in groups.items():
            for entry in entries[len(chosen[name]) : share]:
                if _size(entry) > room:
                    break
                room -= _size(entry)
                chosen[name].append(entry)
    return chosen


def _flat(groups: Groups) -> Lines:
    return {key: line for entries in groups.values() for entry in entries for key, line in entry.items()}


def _total(groups: Groups) -> int:
    return _size(_flat(groups))


def _brief(finding: Finding) -> str:
    return ": ".join(filter(None, (finding.item, _place(finding), finding.message)))


def _place(finding: Finding) -> str:
    """A long path loses its middle, so that the message keeps its place."""
    place = finding.place
    return f"{place[:50]}...{place[-70:]}" if len(place) > 125 else place


def _size(lines: Lines) -> int:
    return sum(len(f"{key}={one_line(value)}\n".encode()) for key, value in lines.items())
