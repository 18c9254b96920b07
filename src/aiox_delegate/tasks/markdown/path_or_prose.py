"""Telling a path from a sentence. What is not plainly a path is prose, and is never guessed into a pattern."""

import re
from itertools import chain

from aiox_delegate.model.typed_paths import plainly_typed, without_mention
from aiox_delegate.tasks.markdown.blocks import split_inline
from aiox_delegate.tasks.markdown.vocabulary import NEGATIONS, is_hands_off, permits, words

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


def has_exception(text: str) -> bool:
    """Whether a path in this text may mean the opposite of the list that it stands in."""
    return not _EXCEPTIONS.isdisjoint(words(re.sub(r"`[^`]*`|\S*/\S*", " ", text[: 4 * LONGEST])))


def is_for_reading(note: str) -> bool:
    """Whether the note beside a path, or the title above it, takes it out of an allowed list."""
    clauses = re.split(r"[()\[\]|,;:—–]|\. | -+ ", note[:LONGEST].lower()) if note else []
    return not set("❌🚫⛔✗").isdisjoint(note[:4]) or any(
        is_hands_off(clause) or clause.startswith(("for reading", "to read", "read for", "read to", "read-only for"))
        for clause in filter(str.strip, clauses)
    )


def is_permitted(note: str) -> bool:
    """Whether the note takes its path out of a forbidden list. A remark in brackets may be about only a part."""
    return "✅" in note[:4] or permits(re.split(r"[(—–]| -+ ", note[:LONGEST])[0])


def may_be_a_word(name: str) -> bool:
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
    lead = re.match(r"(?:\*\*|[\[(])?([^\W_][\w -]{0,30}?)(:\*\*|\*\*:?|[\]):]| [—–-]|(?=\s[`\w.]))\s++(?=\S)", text)
    if not lead:
        return emoji, text
    rest = text[lead.end() :]
    opens_with_a_path = rest[0] == "`" or _has_shape_of_path(rest.split(None, 1)[0])
    if opens_with_a_path and _is_neutral_lead(lead[1], has_colon=":" in lead[2]):
        return emoji + lead[1], rest
    return emoji, text


def _is_neutral_lead(lead: str, *, has_colon: bool) -> bool:
    """Whether the words before a path leave its meaning alone, which "except" or "example" would not."""
    said = set(words(lead))
    if said <= _ACTIONS:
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
    """The name without a line number or the sentence's punctuation."""
    name = name.strip()[: LONGEST + 1]
    name = re.sub(r"(?::L?\d[\d,:L–-]*+|#L\d[\dL-]*+)$", "", name.rstrip(",;"))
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
