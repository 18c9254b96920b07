"""AIOX task definitions: reusable procedures with declared inputs and outputs. Their YAML is seldom valid."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Mode, Task, TaskInput
from aiox_delegate.tasks.markdown.blocks import MARKER, box_of, cells, indent_of, split_inline, unmarked
from aiox_delegate.tasks.markdown.contract import read_contract
from aiox_delegate.tasks.markdown.criteria import Entry, entries, numbered
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import Field, other_role, title_of, value_of
from aiox_delegate.tasks.markdown.vocabulary import key, table, words

Declaration = dict[str, str]
_LISTS = table(
    {"inputs": "entrada, entradas, inputs", "outputs": "saida, saidas, salida, outputs", "gates": "quality gates"}
)
_KEYS = table({
    "name": "campo, field, name, nome, id, parameter, parametro, input",
    "type": "tipo, type",
    "required": "obrigatorio, required, obligatorio",
    "default": "default, padrao",
    "rule": "validacao, validation, validacion",
    "choices": "options, values, enum, choices, opcoes",
    "persisted": "persistido, persisted",
    "destination": "destino, destination",
    "description": "description, descricao",
})  # fmt: skip
_MODES: dict[str, Mode] = table(
    {"yolo": "yolo, autonomous", "interactive": "interactive", "preflight": "preflight, pre"}
)
_YES = ("true", "yes", "sim", "si", "required")


def read(doc: Document, fields: list[Field]) -> Task:
    task, heading = read_contract(doc, "aiox-task"), title_of(doc)
    declared = _declarations(doc)
    texts = [criterion.text for criterion in task.criteria] + _gates(doc, declared["gates"])
    for output in declared["outputs"]:
        if _is_yes(output.get("persisted", "")):
            texts.append(f"The output `{output['name']}` is saved to: {output.get('destination', 'disk')}")
    inputs = {found["name"]: _input(found) for found in declared["inputs"] or _listed_inputs(doc)}
    modes = {
        _MODES[word]
        for word in words((value_of(fields, "mode", "execution mode") or "").partition("(")[0])
        if word in _MODES
    }
    return replace(
        task,
        id=value_of(fields, "task id", "id"),
        title=re.sub(r"(?i)^task: *", "", heading.title) if heading else value_of(fields, "task", "name") or "",
        body=doc.text(doc.lines_between(0, len(doc.lines), ("change log",))),
        criteria=numbered(Entry([text]) for text in dict.fromkeys(texts)),
        inputs=tuple(inputs.values()),
        mode=modes.pop() if len(modes) == 1 else None,
        other_role=other_role(fields),
    )


def _gates(doc: Document, declared: list[Declaration]) -> list[str]:
    """A gate's criteria are its checkboxes, or its plain list if it has none. Its recovery steps are not."""
    found = [gate["description"] for gate in declared if "description" in gate]
    for section in doc.headed("gates"):
        items = [doc.lines[number] for number in doc.content(section) if number in doc.items]
        boxes = [unmarked(line) for line in items if box_of(line)]
        is_plain = items and not any(number in doc.headings for number in range(section.start + 1, section.end))
        found += boxes or ([entry.text for entry in entries(doc, section)] if is_plain else [])
    return found


def _declarations(doc: Document) -> dict[str, list[Declaration]]:
    """The first list of each kind. Later ones belong to single steps, or are examples."""
    found: dict[str, list[Declaration]] = {"inputs": [], "outputs": [], "gates": []}
    blocks = [doc.inside(fence) for fence in doc.fences]
    loose = [range(section.start, section.end) for section in doc.headed("definition")]
    for block in (doc.front_matter, *loose, *blocks):
        for number in block:
            line = doc.lines[number]
            kind = _LISTS.get(key(line)) if ":" in line and len(line) < 30 and indent_of(line) <= 2 else None
            if kind and not found[kind] and "-" not in line[:4]:
                found[kind] = _records(doc, range(number + 1, block.stop), indent_of(line))
    return found


def _records(doc: Document, numbers: range, margin: int) -> list[Declaration]:
    """A list of `- campo: name` records, or a mapping from each name to its properties."""
    found: list[Declaration] = []
    depth, name = None, ""
    for number in numbers:
        line = doc.lines[number]
        if line.strip()[:1] in ("", "#"):
            continue
        if indent_of(line) <= margin and not (MARKER.match(line) and indent_of(line) == margin):
            break
        depth = indent_of(line) if depth is None else depth
        label, colon, value = unmarked(line).partition(":")
        value = value.partition(" #")[0].strip()
        if indent_of(line) == depth:
            is_record = bool(MARKER.match(line)) and key(label) in _KEYS and " " not in value
            found.append({} if is_record else _described(unmarked(line)))
            if not is_record:
                continue
        if not found:
            break
        if colon and indent_of(line) <= depth + 4:
            name = _KEYS.get(key(label), "")
            found[-1].setdefault(name, value)
        elif name == "choices" and MARKER.match(line):
            found[-1][name] += f",{unmarked(line)}"
    named = [record | {"name": record.get("name", "").strip("\"'`")} for record in found]
    return [record for record in named if re.fullmatch(r"[\w.-]+", record["name"])]


def _described(text: str) -> Declaration:
    """An input in a sentence: `name` (string, required): what it is."""
    match = re.match(r"[*`]*+(?:--)?([\w.-]++)[*`]*+\s*+(?:$|(?=[(:—–-]))(.*)", text[:500])
    if not match:
        return {}
    said = words(match[2])
    kinds = [word for word in said[:2] if word in ("number", "integer", "boolean", "array", "object")]
    found = {"type": kinds[0]} if kinds else {}
    if {"required", "obrigatorio"} & set(said[:8]) and not {"optional", "not", "if", "se"} & set(said):
        found["required"] = "true"
    return found | {"name": match[1]}


def _listed_inputs(doc: Document) -> list[Declaration]:
    """Inputs in a table or a list under their own heading."""
    found: list[Declaration] = []
    for section in doc.headed("inputs")[:1]:
        head: list[str] = []
        for block in doc.walk(doc.content(section)):
            line = doc.lines[block.start]
            if doc.is_table_head(block.start):
                head = ["name", *(_KEYS.get(key(cell), "") for cell in cells(line)[1:])]
            elif doc.is_row(block.start):
                row = {name: cell for name, cell in zip(head, cells(line), strict=False) if cell.strip("-—")}
                found.append(row | {"name": _described(row.get("name", "")).get("name", "")})
            elif block.start in doc.items and unmarked(line)[:1] in ("`", "*"):
                found.append(_described(unmarked(line)))
    return [record for record in found if record.get("name")]


def _is_yes(value: str) -> bool:
    return key(value) in _YES


def _input(declared: Declaration) -> TaskInput:
    rule = declared.get("rule", "")[:500].partition("(")[0]
    options = [option.strip(" \"'`") for option in rule.split("|")]
    is_choice = len(options) > 1 and all(re.fullmatch(r"[\w.-]+", option) for option in options)
    return TaskInput(
        name=declared["name"],
        type=next(iter(words(declared.get("type", ""))), "string") if "|" not in declared.get("type", "") else "string",
        required=_is_yes(declared.get("required", "")) and "default" not in declared,
        choices=tuple(options if is_choice else split_inline(declared.get("choices", ""))),
    )
