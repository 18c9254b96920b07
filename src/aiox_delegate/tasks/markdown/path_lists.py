"""The lists of files that may and may not change."""

import re
from collections.abc import Iterable
from itertools import chain

from msgspec import Struct

from aiox_delegate.model.scope import anchor, matcher
from aiox_delegate.model.text import plainly_typed, without_mention
from aiox_delegate.tasks.markdown.blocks import cells, introduces, split_inline, unmarked
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section
from aiox_delegate.tasks.markdown.vocabulary import (
    NEGATIONS,
    RECORDS,
    Role,
    is_blank,
    is_hands_off,
    key,
    permits,
    prohibits,
    words,
)

_OTHER_LISTS: frozenset[Role] = frozenset({
    "allowed", "forbidden", "reading", "non-goals", "criteria", "done", "success", "checks", "tasks",
    "depends", "blocks", "status",
})  # fmt: skip
_NOT_FOR_CHANGING: frozenset[Role] = frozenset({"forbidden", "non-goals", "never", "reading"})
_EVERYTHING = ("*", "**", ".", "./", "**/*")
_LISTING_LANGUAGES = ("", "text", "txt", "plain", "plaintext", "tree", "bash", "sh", "gitignore")
_POINTERS = frozenset("see follow like background example examples veja siga vea sigue".split())
PATH_COLUMNS = frozenset(
    "file files path paths filename location arquivo arquivos ficheiro caminho archivo ruta directory".split()
)

# `parse_args`, `Cart.addItem`, `cart.add_item` or `total(cart)`.
_IDENTIFIER = r"_*[a-z][a-z\d]*(?:_[a-z\d]+)+|\w+\.(?:_\w+|[a-z]+[A-Z_]\w*)|[\w.]+\([^/]*\)"
_EXTENSION = re.compile(r"\.(?:[A-Za-z][\w-]{0,15}|\*|\{[\w,.]*\})$")
_NOTE = re.compile(r"\s(?:[(—–←→⇒]|(?:--?|#|//|<-|->|=>)\s|\[[^\]/]{1,40}\](?:\s|$))|:(?:\s|$)|—|\t|(?<=\S)  ")
_JOINER = r"(?:\s*+\([^()]{0,200}+\))?\s*+(?:[,;+&/]\s*+(?:(?:and|or|e|y)\s++)?|(?:and|or|e|y|ou|→|->)\s++|)"
_MARKED = re.compile(
    r"(?:\*\*)?`([^`]++)`(?:\*\*)?|\[`?([^`\]]++(?:\][^`\]()]*+)*?)`?\]\([^\s]*\)|\"([^\"]++)\"|'([^']++)'"
)
_LINK_BY_NAME = r"\[`?([^\[\]`/]{1,200}+)`?\]\((?>(?:\.{0,2}/)*)([^()\s:#]{1,500}/\1)\)"
_EXCEPTIONS = frozenset(
    "except excluding outside other besides unless but beyond apart exceto excepto salvo menos fora fuera alem".split()
)
_VAGUE = frozenset("all any anything everything else others rest etc tudo todos todas resto outros otros".split())
_EXAMPLES = frozenset("example exemplo ejemplo".split())
_ACTIONS = frozenset(
    "new create created add modify modified mod edit update updated delete remove rename only "
    "novo nova criar modificar alterar editar atualizar remover nuevo crear eliminar".split()
)
_FOLDERS = frozenset(
    "src source lib app apps packages docs doc test tests spec scripts bin config dist build public vendor migrations "
    "templates examples assets tools node_modules backend frontend".split()
)
LONGEST = 1024
MOST_MENTIONS = 200


class _PathWalk(Struct):
    """What the lines of a list so far mean for the next one."""

    inverted: bool  # The list stands under "anything outside", so its paths mean the opposite.
    aside_level: int = 0  # The level of a title whose lines are notes, or files to read. They are skipped.
    table_head: list[str] = []
    wrapped_line: int | None = None  # The line on which an unfinished sentence would go on.


class PathList:
    """What some sections list: `paths`, lines of `prose`, and the `exceptions` that either makes."""

    def __init__(self, doc: Document, sections: Iterable[Section], *, writable: bool) -> None:
        self.doc = doc
        self.writable = writable
        self.skipped = _OTHER_LISTS - ({"allowed"} if writable else {"forbidden", "reading"})
        self.paths: list[str] = []
        self.prose: list[str] = []
        self.exceptions: list[str] = []
        self.plain_words: list[str] = []  # The paths that may be only a word, such as `auth`.
        self.guesses: list[str] = []  # Warnings about names that may be a path or a function.
        self._read_only: dict[str, list[str]] = {}
        for section in sections:
            self._section(section)
        self.exceptions += filter(_limits, self.prose)
        if self._read_only:
            # Leaving a file out is not enough where a wider entry takes it in.
            is_allowed = matcher(anchor(self.paths))
            self.exceptions += [line for line, paths in self._read_only.items() if any(map(is_allowed, anchor(paths)))]

    def _section(self, section: Section) -> None:
        inverted = self._inverts(section.title.partition(":")[0])
        if section.value and not (section.level < LABEL and not leading_paths(section.value)[0]):
            inverted = self._inline(section.value, inverted)
        self._blocks(self.doc.content(section, self.skipped), inverted)

    def _inverts(self, title: str) -> bool:
        """Whether the list under this title means its opposite, as under "Do not touch anything outside"."""
        inverts = has_exception(title) and {"scope", "escopo", "alcance"}.isdisjoint(words(title))
        self.prose += [f"{title}:"] if inverts else []
        return inverts

    def _inline(self, value: str, inverted: bool) -> bool:
        """Reads a list on one line. Gives whether it ends in an exception, from which on all is prose."""
        parts = split_inline(plainly_typed(value))
        if inverted:
            self.prose.append(f"{self.prose.pop()} {', '.join(parts)}")
            return True
        for position, part in enumerate(parts):
            if has_exception(part) and not leading_paths(part)[0]:
                self.prose.append(", ".join(parts[position:]))
                return True
            self._line(part)
        return False

    def _blocks(self, numbers: Iterable[int], inverted: bool = False) -> None:
        walk = _PathWalk(inverted=inverted)
        for block in self.doc.walk(numbers):
            number = block.start
            text = unmarked(self.doc.lines[number])
            level = self.doc.headings.get(number, LABEL)
            is_title = self._is_title(number, text)
            if walk.aside_level and not (is_title and level <= walk.aside_level):
                continue
            walk.aside_level = 0
            if is_title and self._heads_reading(text):
                walk.aside_level = level
            elif number in self.doc.headings:
                self._heading(self.doc.sections[number], walk)
            else:
                self._block(block, text, walk)

    def _is_title(self, number: int, text: str) -> bool:
        if number in self.doc.items:
            return False
        return number in self.doc.sections or (self.doc.kinds[number] == "text" and introduces(text))

    def _heading(self, section: Section, walk: _PathWalk) -> None:
        """A sub-heading may name a file. What stands under it is then a note on that file."""
        title = unmarked(section.title)
        names_file = any(looks_like_file(path) for path in leading_paths(title)[0])
        if names_file and self._line(title):
            walk.aside_level = section.level
        walk.inverted = self._inverts(title)

    def _block(self, block: range, text: str, walk: _PathWalk) -> None:
        doc, number = self.doc, block.start
        label = doc.sections.get(number)
        is_listed = number in doc.items or number in doc.fences
        if walk.inverted and self.prose and is_listed:
            self._continue(" ".join(doc.text(block).split()))
        elif number in doc.fences:
            self._fence(number)
        elif doc.is_table_head(number):
            walk.table_head = cells(doc.lines[number])
        elif doc.is_row(number):
            self._row(cells(doc.lines[number]), walk.table_head)
        elif label and label.role:
            self._inline(label.value, walk.inverted)
            self._blocks(block[1:], walk.inverted)
        elif number in doc.items:
            self._item(block, text)
        else:
            self._text(number, text, walk)

    def _text(self, number: int, text: str, walk: _PathWalk) -> None:
        label = self.doc.sections.get(number)
        if has_exception(text) and not leading_paths(text)[0]:
            self.prose.append(text)
            walk.inverted = introduces(text)
        elif number == walk.wrapped_line and not label:
            self._continue(text)
            if not text.endswith((".", ":")):
                walk.wrapped_line = number + 1
        elif not label or label.value or re.search("[./]", text):
            self._line(text, introduces(text))
            walk.wrapped_line = number + 1 if self._breaks_off(text) else None

    def _breaks_off(self, text: str) -> bool:
        """Whether the line was taken as prose, and stops in the middle of a sentence."""
        return self.prose[-1:] == [text] and text[-1].isalpha() and text.count(" ") > 3

    def _continue(self, text: str) -> None:
        """Adds to the last line of prose. Copying one of any length for each addition would take too long."""
        self.prose.append(f"{self.prose.pop()} {text}" if len(self.prose[-1]) < LONGEST else text)

    def _heads_reading(self, title: str) -> bool:
        """As do "Unchanged", "Don't:" and "Follow the pattern in:"."""
        if not self.writable or mentions(title[:2048]) or has_exception(title):
            return False
        points_at = introduces(title) and title.count(" ") > 1 and not _POINTERS.isdisjoint(words(title[:300]))
        return points_at or _is_for_reading(title) or _is_for_reading(f"{title.rstrip(':*_ ')} change")

    def _item(self, block: range, text: str) -> None:
        if introduces(text) and _is_for_reading(text) and self.writable:
            return
        first_nested = next((number for number in block[1:] if number in self.doc.items), block.stop)
        nested = range(first_nested, block.stop)
        is_a_label = re.fullmatch(r"\W*\w+\W*:\W*", text) or (
            introduces(text) and _is_several_labels(text.strip("*_: "))
        )
        is_title_of_nested = nested and is_a_label
        if leading_paths(text)[0] and not is_title_of_nested:
            self._item_with_paths(block, text)
        elif nested and not has_exception(text):
            self._line(text, len(text.split()) <= 3 or introduces(text))
            self._blocks(self.doc.lines_between(nested.start, nested.stop, self.skipped))
        else:
            self._line(self._as_one_line(block, text, nested))

    def _item_with_paths(self, block: range, text: str) -> None:
        self._line(text)
        if has_exception(self.doc.text(block[1:])):
            self.exceptions.append(self.doc.text(block))

    def _as_one_line(self, block: range, text: str, nested: range) -> str:
        doc = self.doc
        own_lines = range(block.start + 1, nested.start)
        wrapped = [doc.lines[number].strip() for number in own_lines if doc.kinds[number] == "text"]
        nested_lines = [unmarked(doc.lines[number]) for number in nested]
        return " ".join([text, *wrapped, *nested_lines])

    def _line(self, text: str, is_title: bool = False) -> bool:
        """Takes the line as paths or as prose, and says whether it opens with a path."""
        if is_blank(text) and text.strip("`") not in _EVERYTHING:
            return False
        paths, note = leading_paths(text)
        if is_title and all(_is_several_labels(path) or not re.search("[./]", path) for path in paths):
            return False
        if not paths or (not self.writable and _is_permitted(note)):
            self.prose.append(text)
        elif self.writable and _is_for_reading(note):
            self._read_only[text] = paths
        else:
            self._add_paths(text, paths, note)
        return bool(paths)

    def _add_paths(self, text: str, paths: list[str], note: str) -> None:
        if self.writable:
            paths = [path for path in paths if not self._is_code(path, text, note)]
        self.paths += paths
        self.plain_words += [path for path in paths if _may_be_a_word(path) and f"`{path}`" not in text]
        if _limits(note):
            self.exceptions.append(text)

    def _is_code(self, name: str, text: str, note: str) -> bool:
        """`parse_args` may be a function or a folder. Only a line that says nothing else leaves it a folder."""
        if not re.fullmatch(_IDENTIFIER, name):
            return False
        is_code = bool(note.strip(" .")) or not name.replace("_", "").isalnum()
        if is_code:
            self.prose.append(text)
            self.guesses.append(f"{name} is taken for a name in the code: if it is a path, write ./{name}")
        else:
            self.guesses.append(f"{name} is taken for a folder: if it is a name in the code, allow its file")
        return is_code

    def _row(self, row: list[str], head: list[str]) -> None:
        cell = _cell_with_paths(row, head)
        if cell is None:
            if not all(map(is_blank, row)):
                self.prose.append(" | ".join(row))
        elif self.writable and any(_is_for_reading(other) for other in row if other is not cell):
            self._read_only[" | ".join(row)] = leading_paths(cell)[0]
        else:
            self._line(cell)

    def _fence(self, fence: int) -> None:
        """A list or a drawn tree of files. Of a tree only the leaves count; source code does not count at all."""
        if self.doc.language(fence) not in _LISTING_LANGUAGES:
            return
        rows = _tree_rows(self.doc.lines[number] for number in self.doc.inside(fence))
        folders: list[tuple[int, str]] = []
        for (depth, text), (next_depth, _) in zip(rows, [*rows[1:], (0, "")], strict=False):
            while folders and folders[-1][0] >= depth:
                folders.pop()
            prefix = folders[-1][1] if folders else ""
            paths = leading_paths(text)[0]
            if paths and next_depth > depth and _may_be_a_folder(paths[0]):
                folder = f"{prefix}{paths[0].rstrip('/')}/".removeprefix("./")
                folders.append((depth, folder[:2048]))
            elif paths:
                self._line(prefix + text)
            elif not self.writable:
                self._line(text)


def _cell_with_paths(row: list[str], head: list[str]) -> str | None:
    """Where the head names no column of paths, one of the first two cells must plainly hold a path."""
    named = [cell for cell, name in zip(row, head, strict=False) if PATH_COLUMNS & set(key(name).split())]
    for cell in named or row[:2]:
        paths = leading_paths(cell)[0]
        if paths and (named or any("/" in path or looks_like_file(path) for path in paths)):
            return cell
    return None


def _tree_rows(lines: Iterable[str]) -> list[tuple[int, str]]:
    """The depth and the text of each line of a drawn tree. Its branches count as indentation."""
    rows = []
    for drawn in lines:
        line = re.sub(r"[│├└─]|[|`+\\]--|\|", lambda branch: " " * len(branch[0]), drawn)
        if line.strip()[:1] not in ("", "#"):
            depth = len(line) - len(line.lstrip())
            rows.append((depth, unmarked(line)))
    return rows


def _may_be_a_folder(path: str) -> bool:
    return path.endswith("/") or not looks_like_file(path)


def _limits(text: str) -> bool:
    """Whether this makes an exception, or names a file to leave alone."""
    is_negative = prohibits(text[:300]) or text.lstrip("( ").lower().startswith(("not ", "não ", "!"))
    return bool(text) and (has_exception(text) or (is_negative and ("/" in text or bool(mentions(text[:2048])))))


def mentioned(doc: Document) -> list[str]:
    """The paths that a file names, those of its File List first."""
    numbers: list[int] = []
    for section in doc.sections.values():
        if section.role in ("file list", "files") and not section.within(("qa", "files", "file list")):
            numbers += range(section.start, section.end)
    not_wanted = RECORDS | _NOT_FOR_CHANGING
    numbers += doc.lines_between(doc.front_matter.stop, len(doc.lines), not_wanted)
    return mentioned_in(doc.lines[number] for number in numbers if doc.kinds[number] in ("text", "heading"))


def mentioned_in(lines: Iterable[str]) -> list[str]:
    found: dict[str, None] = {}
    for line in lines:
        if ("/" in line or "`" in line) and "[Source:" not in line:
            found.update(dict.fromkeys(mentions(line[:2048])))
        if len(found) >= MOST_MENTIONS:
            break
    return list(found)[:MOST_MENTIONS]


# Telling a path from a sentence. What is not plainly a path is prose, and is never guessed into a pattern.


def has_exception(text: str) -> bool:
    """Whether a path in this text may mean the opposite of the list that it stands in."""
    return not _EXCEPTIONS.isdisjoint(words(re.sub(r"`[^`]*`|\S*/\S*", " ", text[: 4 * LONGEST])))


def _is_for_reading(note: str) -> bool:
    """Whether the note beside a path, or the title above it, takes it out of an allowed list."""
    clauses = re.split(r"[()\[\]|,;:—–]|\. | -+ ", note[:LONGEST].lower()) if note else []
    return not set("❌🚫⛔✗").isdisjoint(note[:4]) or any(
        is_hands_off(clause) or clause.startswith(("for reading", "to read", "read for", "read to", "read-only for"))
        for clause in filter(str.strip, clauses)
    )


def _is_permitted(note: str) -> bool:
    """Whether the note takes its path out of a forbidden list. A remark in brackets may be about only a part."""
    return "✅" in note[:4] or permits(re.split(r"[(—–]| -+ ", note[:LONGEST])[0])


def _may_be_a_word(name: str) -> bool:
    """`billing` is as likely a feature as a folder."""
    return name.isalpha() and name.islower() and name not in _FOLDERS


def looks_like_file(name: str) -> bool:
    return bool(_EXTENSION.search(name[-24:])) or name.endswith(("/", "*"))


def leading_paths(text: str) -> tuple[list[str], str]:
    """The paths that a line starts with, and what else it says. No paths means prose."""
    lead, text = _without_lead(_with_links_spelt_out(plainly_typed(text).strip()))
    found, note = _marked_paths(text) if _MARKED.match(text) else _bare_paths(text)
    return found, f"{lead} | {note}" if lead else note


def _with_links_spelt_out(text: str) -> str:
    """In `[a.py](../src/a.py)` the label is only the file's name, and the target says where it lies."""
    return re.sub(_LINK_BY_NAME, r"`\2`", text) if "](" in text else text


def _without_lead(text: str) -> tuple[str, str]:
    """Parts an emoji, `NEW:`, `Create` or a short label from the path after it."""
    emoji = next((text[:end] for end, char in enumerate(text) if char.isascii() or char.isalnum()), "")
    text = text[len(emoji) :].lstrip()
    lead = re.match(r"(?:\*\*|[\[(])?([^\W_][\w /-]{0,30}?)(:\*\*|\*\*:?|[\]):]| [—–-]|(?=\s[`\w.]))\s++(?=\S)", text)
    if not lead:
        return emoji, text
    rest = text[lead.end() :]
    opens_with_a_path = rest[0] == "`" or _has_shape_of_path(rest.split(None, 1)[0])
    if "/" in lead[1] and not _is_several_labels(lead[1]):
        return emoji, text
    if opens_with_a_path and _is_neutral_lead(lead[1], has_colon=":" in lead[2]):
        return emoji + lead[1], rest
    return emoji, text


def _is_several_labels(lead: str) -> bool:
    """`Create/Test` is two labels, and `src/test` is a folder."""
    parts = [part.strip() for part in lead.split("/")]
    return parts[0].lower() in _ACTIONS and all(part.replace(" ", "").isalpha() for part in parts)


def _is_neutral_lead(lead: str, *, has_colon: bool) -> bool:
    """Whether the words before a path leave its meaning alone, which "except" or "example" would not."""
    said = set(words(lead))
    if said <= _ACTIONS or "/" in lead:
        return True
    changes_meaning = said & (NEGATIONS | _EXCEPTIONS | _VAGUE) or said <= _EXAMPLES
    return has_colon and not changes_meaning and not is_path(lead)


def _has_shape_of_path(name: str) -> bool:
    return "/" in name or looks_like_file(name)


def _marked_paths(text: str) -> tuple[list[str], str]:
    found: list[str] = []
    position = end = 0
    while marked := _MARKED.match(text, position):
        name = _cleaned(marked[marked.lastindex or 0])
        if not is_path(name) or (found and not _has_shape_of_path(name)):
            break
        found.append(name)
        end = marked.end()
        joiner = re.compile(_JOINER).match(text, end)
        position = joiner.end() if joiner else end
    rest = text[end:]
    unbracketed = _NOTE.split(rest, maxsplit=1)[0]
    is_sentence = has_exception(unbracketed) or (len(unbracketed.split()) > 1 and not re.search(r"[/.]", text[:end]))
    return ([], text) if is_sentence else (found, rest)


def _bare_paths(text: str) -> tuple[list[str], str]:
    parts = split_inline(text)
    if len(parts) > 1 and not _NOTE.search(re.sub(r" \([^()]*\)", "", text)):
        paths_by_part = [_bare_path(part)[0] for part in parts]
        if all(paths_by_part):
            return list(chain.from_iterable(paths_by_part)), ""
    return _bare_path(text)


def _bare_path(text: str) -> tuple[list[str], str]:
    """The paths that open a text without backticks or quotes, and the note after them."""
    head, note = _split_off_note(text)
    unescaped = re.sub(r"\\([_*\[\]()])", r"\1", head)
    names = [_cleaned(word) for word in unescaped.split()] or [""]
    first = names[0]
    if len(names) == 1:
        return ([first], note) if is_path(first) else ([], text)
    if has_exception(head) or "`" in first:
        return [], text
    files = _as_list_of_files(names)
    if files:
        return files, note
    if _is_file_then_remark(first, names[1:]):
        return [first], text[len(first) :]
    if _is_name_with_spaces(head, first, names[1:]):
        return [_cleaned(head)], note
    return [], text


def _split_off_note(text: str) -> tuple[str, str]:
    note = _NOTE.search(text)
    end = note.start() if note else len(text)
    head = re.sub(r"^(?:and|e|y) ", "", text[:end].strip())
    without_bold = re.sub(r"^\*\*([\w.][^*]*)\*\*$", r"\1", head)
    return without_bold, text[end:]


def _as_list_of_files(said: list[str]) -> list[str]:
    """The paths in words such as `a.py and b.py`, or none if any other word is among them."""
    names = [word for word in said if word not in ("and", "or", "e", "y", "&", "+")]
    if looks_like_file(said[0]) and all(is_path(name) and _has_shape_of_path(name) for name in names):
        return names
    return []


def _is_file_then_remark(first: str, others: list[str]) -> bool:
    return looks_like_file(first) and is_path(first) and ("/" in first or others == ["only"])


def _is_name_with_spaces(head: str, first: str, others: list[str]) -> bool:
    """Such a name starts in a folder, or is two words with capitals, and it ends like a file."""
    is_two_capitalised_words = len(others) == 1 and first[:1].isupper() and others[0][:1].isupper()
    if "/" not in first and not is_two_capitalised_words:
        return False
    if len(others) > 4 or (_VAGUE | NEGATIONS) & set(words(first)):
        return False
    return looks_like_file(others[-1]) and is_path(_cleaned(head))


def _cleaned(name: str) -> str:
    """The name without a line number, a function's name or the sentence's punctuation."""
    name = name.strip()[: LONGEST + 1]
    name = re.sub(r"(?::L?\d[\d,:L–-]*+|#L\d[\dL-]*+)$", "", name.rstrip(",;"))
    name = re.sub(r"(\.\w{1,5})::?[A-Za-z_][\w.:]*+(?:\(\))?$", r"\1", name)
    return name[:-1] if name.endswith(".") and name.strip("./") else name


def is_path(name: str) -> bool:
    if not name or len(name) > LONGEST or re.search(r"://|[`<>|\"=;]|\(\)|\.\.\.(?!\w)|\s-|^[-#!]|~~|, ", name):
        return False
    if " " in name:
        is_http_route = name.split()[0] in ("GET", "POST", "PUT", "PATCH", "DELETE")
        return _has_shape_of_path(name) and not is_http_route
    if re.search(r"[/*.]", name):
        return name.lower() not in ("n/a", "and/or", "e.g", "i.e") and not name.replace(".", "").isdigit()
    return _is_one_word_path(name)


def _is_one_word_path(word: str) -> bool:
    """A folder such as `docs`, or a file such as Makefile or LICENSE, but neither "Backend" nor "API"."""
    if not re.fullmatch(r"[\w@{},-]+", word) or word.lower() in _VAGUE:
        return False
    if word.isupper():
        return len(word) >= 6
    return word.islower() or word.endswith("file")


def mentions(text: str) -> list[str]:
    """The files that a line names anywhere. They may be offered to the user, and never widen a scope."""
    text = plainly_typed(text)
    found = []
    for word in re.split(r"[\s`|]+|\]\(\S*", text):
        if "/" not in word and "." not in word:
            continue
        name = without_mention(_without_punctuation(word))
        is_file = looks_like_file(name) and re.match(r"\.?[\w(\[]", name) and is_path(name)
        is_known_kind = f"`{name}`" in text and re.search(r"\.(?:json|ya?ml|toml|md|txt|example)$", name)
        if is_file and ("/" in name or is_known_kind):
            found.append(name)
    return found


def _without_punctuation(word: str) -> str:
    name = _cleaned(word.strip("*\"',;:").removeprefix("("))
    if name.count(")") > name.count("("):
        name = name[:-1]
    return name[1:] if name.count("[") > name.count("]") else name
