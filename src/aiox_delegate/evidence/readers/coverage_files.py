"""LCOV and Cobertura files, which a check's own coverage tool writes."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from aiox_delegate.evidence.readers.run_files import RunFiles, number, read_text, read_xml
from aiox_delegate.model.suite import Place

Count = tuple[str, int | None, int | None]  # A file as the report names it, a line, and how often it ran.


def coverage(files: RunFiles, reports: Iterable[Path], statements: Sequence[Place]) -> dict[Place, bool]:
    wanted = {place.path for place in statements}
    lines: dict[tuple[str | None, int | None], bool] = {}
    for report in reports if wanted else ():
        counts = list(_cobertura(report, files) if report.suffix.lower() == ".xml" else _lcov(report))
        paths = {name: _resolve(files, name, wanted) for name in {count[0] for count in counts}}
        for name, line, hits in counts:
            if paths[name] and hits is not None:
                lines[paths[name], line] = lines.get((paths[name], line), False) or hits > 0
    return {place: lines[place.path, place.line] for place in statements if (place.path, place.line) in lines}


def _lcov(report: Path) -> Iterator[Count]:
    name = ""
    for row in read_text(report).splitlines():
        tag, _, value = row.strip().partition(":")
        if tag == "SF":
            name = value
        elif tag == "DA":
            line, _, rest = value.partition(",")
            yield name, number(line), number(rest.partition(",")[0])


def _cobertura(report: Path, files: RunFiles) -> Iterator[Count]:
    document = read_xml(report)
    if document is None or document.tag != "coverage":
        return
    sources = [source.text.strip() for source in document.iter("source") if source.text]
    for unit in document.iter("class"):
        name = unit.get("filename", "")
        joined = (posixpath.join(source, name) for source in sources)
        name = next((path for path in joined if files.source(files.relative(path))), name)
        for line in unit.iter("line"):
            yield name, number(line.get("number")), number(line.get("hits"))


def _resolve(files: RunFiles, name: str, wanted: set[str]) -> str | None:
    """A report may name a file from a package's own folder, so a path that is no file is matched by its end."""
    path = files.relative(name)
    if path in wanted:
        return path
    endings = [each for each in wanted if each.endswith(f"/{posixpath.normpath(name)}")]
    return endings[0] if len(endings) == 1 and not files.source(path) else None
