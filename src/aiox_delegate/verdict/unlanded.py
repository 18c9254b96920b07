"""Work that would stay behind when the change lands: in ignored files, and in installed packages.

The other way round, a manifest may land that asks for what was never locked or installed.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from aiox_delegate.model.change import Delta, Entry, IgnoredChanges, Intent, Trees
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Finding
from aiox_delegate.model.untracked import declares_dependencies
from aiox_delegate.project import lock_files
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git, split
from aiox_delegate.tree import extras, ignored_data
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.syntax.file_roles import is_sample

ADDED_RULE = "ignored-source"
_CODE = frozenset(
    """.py .pyi .js .jsx .mjs .cjs .ts .tsx .mts .vue .svelte .go .rs .rb .php .java .kt .scala .cs .swift .c .h .cc
    .cpp .hpp .sh .bash .sql .ex .exs .lua .pl .dart""".split()
)
_DATA = frozenset(".json .yaml .yml .toml .ini .cfg .csv .tsv .txt .xml .html .css .proto .graphql".split())
_GENERATED_NAME = r"(?i)(?:^|/)_?version\.py\Z|\.d\.[cm]?ts\Z|\.min\.|generated|[._]gen\.|_pb2|\.pb\."
_MOST_FINDINGS = 10


def read(record: Record, seen: Observation, job: Job) -> tuple[list[Finding], list[str]]:
    """The doubts, and the notes. Only what the executor wrote counts, and only while it is still there."""
    written = extras.changed_since_launch(record, seen.end)
    unmet = list(_unmet_dependencies(seen, record.stored().checkout))
    if not written.stamp:
        return unmet, []
    standing = extras.changed_since_launch(record, seen.now)
    landing = {delta.path for delta in seen.attribution.reviewed}

    def remaining(before: tuple[str, ...], after: tuple[str, ...]) -> list[str]:
        paths = (path for path in before if path in after and path not in landing)
        return [path for path in paths if os.path.lexists(seen.checkout.root / path)]

    added = [path for path in remaining(written.added, standing.added) if _may_be_source(path)]
    edited = [path for path in remaining(written.edited, standing.edited) if _may_be_source(path)]
    findings = [
        *unmet,
        *_ignored_sources(seen, job, added, edited),
        *_edited_packages(remaining(written.edited_packages, standing.edited_packages), landing),
        *_undeclared_packages(seen, written, landing),
    ]
    notes = [f"git ignores these new files, so they will not land: {some(added)}"] if added else []
    return findings, notes


def left_behind(record: Record, seen: Observation, removed: Collection[str]) -> Iterator[str]:
    """Notes on the executor's writes to ignored files, of which a reject has no earlier version to put back."""
    written = extras.changed_since_launch(record, seen.end)
    if written.edited_packages:
        yield f"the executor's edits to installed packages stay, so install them again: {some(written.edited_packages)}"
    yield from _to_install_after_reject(record, seen)
    undone = {*removed, *ignored_data.altered(record)}
    others = [path for path in (*written.added, *written.edited) if _may_be_source(path) and path not in undone]
    if others:
        yield f"these ignored files were written during the run, and stay as they are: {some(others)}"


def _unmet_dependencies(seen: Observation, users_checkout: Path) -> Iterator[Finding]:
    deltas = _dependency_changes(seen.attribution.reviewed)
    if not deltas:
        return
    before, after = _dependency_files(seen.checkout, seen.trees, deltas)
    for package, earlier in lock_files.changed_packages(before, after):
        if unlocked := lock_files.newly_unlocked(package, earlier):
            message = (
                f"{package.lock} was not brought up to date, so a clean install fails or differs: {some(unlocked)}"
            )
            yield Finding("checks", package.path, message, "open", rule="lock-disagrees", doubt=True)
        if lacking := lock_files.not_installed(package, earlier, seen.checkout.root, users_checkout):
            message = f"the checks ran without what this manifest now asks for, so install it: {some(lacking)}"
            yield Finding("checks", package.path, message, "open", rule="not-installed", doubt=True)


def _dependency_changes(deltas: Iterable[Delta]) -> list[Delta]:
    return [delta for delta in deltas if lock_files.is_relevant(delta.path) and not is_sample(delta.path)]


def _dependency_files(checkout: Checkout, trees: Trees, deltas: list[Delta]) -> tuple[lock_files.Tree, lock_files.Tree]:
    """The manifests and lock files, before these changes and after. `trees` are those after."""
    after: dict[str, Entry | None] = {}
    for prefix in {checkout.owner(delta.path) for delta in deltas}:
        for line in split(checkout.gits[prefix]("ls-tree", "-r", "-z", trees[prefix])):
            description, _, path = line.partition("\t")
            if lock_files.is_relevant(path) and not is_sample(path):
                mode, _, oid = description.split()
                after[prefix + path] = Entry(mode, oid)

    def contents(entries: dict[str, Entry | None]) -> dict[str, bytes]:
        files = {path: entry for path, entry in entries.items() if entry and entry.is_file}
        return {path: blob or b"" for path, blob in zip(files, checkout.blobs(files.items()), strict=True)}

    old = {delta.path: delta.old for delta in deltas}
    now = contents(after)
    unchanged = {path: content for path, content in now.items() if path not in old}
    return lock_files.Tree(unchanged | contents(old)), lock_files.Tree(now)


def to_install_after_accept(record: Record, seen: Observation | None, intent: Intent) -> list[str]:
    """What was installed in a worktree, or into the executor's own cache, does not come along with the change."""
    run = record.stored()
    is_in_place = seen is not None and not run.in_worktree
    deltas = _dependency_changes(seen.attribution.reviewed if seen and is_in_place else intent.deltas)
    if not deltas:
        return []
    if seen and is_in_place:
        before, after = _dependency_files(seen.checkout, seen.trees, deltas)
        installed = extras.changed_since_launch(record, seen.now).dependencies
    else:
        before, after = _dependency_files(Checkout({"": Git.discover(run.checkout)}), intent.trees, deltas)
        installed = ()
    commands = []
    for package, earlier in lock_files.changed_packages(before, after):
        was_installed = any(folder in installed for folder in package.installed_into)
        if not was_installed or lock_files.not_installed(package, earlier, run.checkout, run.checkout):
            commands.append(f"`{package.install_command}`")
    return [f"the dependencies changed, so install them again: {some(dict.fromkeys(commands))}"] if commands else []


def _to_install_after_reject(record: Record, seen: Observation) -> Iterator[str]:
    written = extras.changed_since_launch(record, seen.now)
    deltas = _dependency_changes(seen.attribution.reviewed)
    commands = []
    if deltas:
        before, after = _dependency_files(seen.checkout, seen.trees, deltas)
        for package, _ in lock_files.changed_packages(after, before):
            is_out_of_sight = package.lock.endswith("poetry.lock")  # Poetry installs outside the project.
            if is_out_of_sight or any(folder in written.dependencies for folder in package.installed_into):
                commands.append(f"`{package.install_command}`")
    if commands:
        yield f"a reject does not undo what was installed, so install again: {some(dict.fromkeys(commands))}"
    elif written.dependencies and not written.edited_packages:
        yield f"what the run installed stays, so install your dependencies again: {some(written.dependencies)}"


def _may_be_source(path: str) -> bool:
    return PurePosixPath(path).suffix in _CODE | _DATA and not re.search(_GENERATED_NAME, path)


def _ignored_sources(seen: Observation, job: Job, added: list[str], edited: list[str]) -> list[Finding]:
    if not added and not edited:
        return []
    changed = list(seen.attribution.reviewed)
    code = b"\n".join(after or b"" for path, _, after in seen.versions(changed) if PurePosixPath(path).suffix in _CODE)
    stems = {PurePosixPath(delta.path).stem for delta in changed}
    findings = []
    for path in (*added, *edited):
        if not _belongs_to_change(path, code, stems, job):
            continue
        if path in added:
            message = "git ignores this new file, so it will not land: move it, or stage it with `git add -f`"
            findings.append(Finding("checks", path, message, "open", rule=ADDED_RULE, doubt=True))
        else:
            message = "this ignored file was edited: the checks saw the edit, and it will not land"
            findings.append(Finding("tests", path, message, "open", rule="ignored-edit", doubt=True))
    return findings[:_MOST_FINDINGS]


def _belongs_to_change(path: str, changed_code: bytes, changed_stems: set[str], job: Job) -> bool:
    """A data file does if the changed code names it. So does code, unless a compiler seems to have written it."""
    file = PurePosixPath(path)
    if file.suffix not in _CODE:
        return os.fsencode(file.name) in changed_code
    if file.suffix in (".js", ".mjs", ".cjs", ".c", ".cpp") and file.stem in changed_stems:
        return False
    is_named = re.search(rb"\b%s\b" % re.escape(os.fsencode(file.stem)), changed_code) is not None
    return is_named or (job.scope.objection(path) is None and file.suffix not in (".js", ".mjs", ".cjs"))


def _edited_packages(paths: list[str], landing: set[str]) -> Iterator[Finding]:
    """A patch that lands, as patch-package and pnpm keep them, explains an edit to its package."""
    patches = " ".join(path for path in landing if path.endswith(".patch")).replace("__", "+")
    unexplained = [path for path in paths if _package_of(path).replace("/", "+") not in patches]
    by_package = {_package_of(path): path for path in reversed(unexplained)}
    for path in sorted(by_package.values())[:_MOST_FINDINGS]:
        message = "an installed package was edited: the checks saw the edit, and a fresh install will not have it"
        yield Finding("tests", path, message, "open", rule="edited-package", doubt=True)


def _package_of(path: str) -> str:
    inside = re.split(r"(?:node_modules|site-packages|vendor)/", path)[-1].split("/")
    return "/".join(inside[:2]) if inside[0].startswith("@") else inside[0]


def _undeclared_packages(seen: Observation, written: IgnoredChanges, landing: set[str]) -> Iterator[Finding]:
    if not written.new_packages or any(map(declares_dependencies, landing)):
        return
    listed = os.fsdecode(seen.checkout.top("ls-tree", "-r", "-z", "--name-only", seen.trees[""])).split("\0")
    manifests = [(path, seen.checkout.entry(seen.trees, path)) for path in filter(declares_dependencies, listed)]
    declared = _normalised(" ".join(os.fsdecode(text or b"") for text in seen.checkout.blobs(manifests)))
    names = [name for name in written.new_packages if _normalised(name) not in declared]
    # Without a lock file, a declared package brings others along that no manifest names.
    if names and len(names) == len(written.new_packages):
        message = f"the executor installed {some(names)}, which no manifest declares, so a fresh install will lack it"
        yield Finding("tests", None, message, "open", rule="undeclared-package", doubt=True)


def _normalised(text: str) -> str:
    return text.lower().replace("_", "-").replace(".", "-")
