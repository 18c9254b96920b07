"""AIOX task definitions: reusable procedures with declared inputs and outputs. Their YAML is seldom valid."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Mode, Task, TaskInput
from aiox_delegate.tasks.formats import signs
from aiox_delegate.tasks.markdown.blocks import MARKER, box_of, cells, indent_of, split_inline, unmarked
from aiox_delegate.tasks.markdown.contract import Style, commands_under, read_contract, unique
from aiox_delegate.tasks.markdown.criteria import entries, numbered_texts
from aiox_delegate.tasks.markdown.document import Document, Section
from aiox_delegate.tasks.markdown.fields import Field, header_fields, other_role, title_of, value_of
from aiox_delegate.tasks.markdown.path_lists import leading_paths
from aiox_delegate.tasks.markdown.vocabulary import is_blank, key, table, words
from aiox_delegate.tasks.task_file import TaskFile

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
_METHOD_TITLES = ("validation method", "metodo validacao", "metodo validacion")
_YES = ("true", "yes", "sim", "si", "required")


def recognises(file: TaskFile) -> bool:
    return signs.is_task_definition(file) or _has_hidden_definition(file.doc)


def _has_hidden_definition(doc: Document) -> bool:
    """Some of AIOX's own tasks keep their definition and criteria in the comment at their head."""
    hidden = (line for line, kind in zip(doc.lines, doc.kinds, strict=True) if kind == "hidden")
    return any(line.startswith("## Task Definition") for line in hidden)


def read(file: TaskFile) -> list[Task]:
    if _has_hidden_definition(file.doc):
        doc = Document(re.sub(r"(?m)^<!--(?=\s*?$)|^-->", "", file.text))
        return [_as_task(doc, header_fields(doc))]
    return [_as_task(file.doc, file.fields)]


def _as_task(doc: Document, fields: list[Field]) -> Task:
    task = read_contract(doc, "aiox-task", Style(is_procedure=True))
    declared = _declarations(doc)
    persisted = [output for output in declared["outputs"] if _is_yes(output.get("persisted", ""))]
    commands, methods = _validation_methods(doc)
    texts = [criterion.text for criterion in task.criteria] + _gates(doc, declared["gates"]) + methods
    texts += [f"The output `{each['name']}` is saved to: {each.get('destination', 'disk')}" for each in persisted]
    inputs = {found["name"]: _input(found) for found in declared["inputs"] or _listed_inputs(doc)}
    return replace(
        task,
        id=value_of(fields, "task id", "id"),
        title=_title(doc, fields),
        body=doc.text(doc.lines_between(0, len(doc.lines), ("change log",))),
        criteria=numbered_texts(texts),
        checks=unique([*task.checks, *commands]),
        inputs=tuple(inputs.values()),
        outputs=unique(path for output in persisted for path in _saved_to(output)),
        checklists=unique(_checklists(doc)),
        mode=_mode(fields),
        other_role=other_role(fields),
    )


def _title(doc: Document, fields: list[Field]) -> str:
    heading = title_of(doc)
    return re.sub(r"(?i)^task: *", "", heading.title) if heading else value_of(fields, "task", "name") or ""


def _mode(fields: list[Field]) -> Mode | None:
    """A field that lists several modes chooses none."""
    stated = (value_of(fields, "mode", "execution mode") or "").partition("(")[0]
    modes = {_MODES[word] for word in words(stated) if word in _MODES}
    return modes.pop() if len(modes) == 1 else None


def _validation_methods(doc: Document) -> tuple[list[str], list[str]]:
    """The commands that the quality gates validate with, and as criteria the methods that have no command."""
    commands, methods = [], []
    for section in doc.sections.values():
        if key(section.title.partition(":")[0]) not in _METHOD_TITLES:
            continue
        found = commands_under(doc, section)
        described = f"{section.value}\n{doc.text(doc.content(section))}".strip()
        commands += found
        if not found and not is_blank(described):
            methods.append(f"Validated by this method: {described}")
    return commands, methods


def _saved_to(output: Declaration) -> list[str]:
    """The file in a destination such as `docs/report.md` or `File (docs/report.md)`."""
    named = re.sub(r"(?i)^file(?: system)? \((.*)\)$", r"\1", output.get("destination", "").strip("\"'`"))
    paths, note = leading_paths(named)
    return [path for path in paths if not note and re.search(r"\w\.\w+$|\}\.\w+$", path)]


def _checklists(doc: Document) -> list[str]:
    """The files under a `checklists:` key, in front matter or in the YAML of the task's dependencies."""
    names = []
    for number, line in enumerate(doc.lines):
        label, _, inline = line.strip().partition(":")
        if label.strip("*# ").lower() != "checklists" or doc.kinds[number] == "hidden":
            continue
        end = number + 1
        while end < len(doc.lines) and MARKER.match(doc.lines[end]) and indent_of(doc.lines[end]) >= indent_of(line):
            end += 1
        listed = [item.partition(" #")[0] for item in doc.lines[number + 1 : end]]
        names += re.findall(r"[\w.-]+\.md\b", " ".join([inline, *listed]))
    return names


def _gates(doc: Document, declared: list[Declaration]) -> list[str]:
    found = [gate["description"] for gate in declared if "description" in gate]
    for section in doc.headed("gates"):
        found += _criteria_of_gate(doc, section)
    return found


def _criteria_of_gate(doc: Document, section: Section) -> list[str]:
    """A gate's criteria are its checkboxes, or its plain list if it has none. Its recovery steps are not."""
    items = [doc.lines[number] for number in doc.content(section) if number in doc.items]
    boxes = [unmarked(line) for line in items if box_of(line)]
    if boxes:
        return boxes
    has_subsections = any(number in doc.headings for number in range(section.start + 1, section.end))
    if has_subsections or not items:
        return []
    return [entry.text for entry in entries(doc, section)]


def _declarations(doc: Document) -> dict[str, list[Declaration]]:
    """The first list of each kind. Later ones belong to single steps, or are examples."""
    found: dict[str, list[Declaration]] = {"inputs": [], "outputs": [], "gates": []}
    blocks = [doc.inside(fence) for fence in doc.fences]
    loose = [range(section.start, section.end) for section in doc.headed("definition")]
    for block in (doc.front_matter, *loose, *blocks):
        for number in block:
            line = doc.lines[number]
            kind = _kind_of_list(line)
            if kind and not found[kind]:
                found[kind] = _records(doc, range(number + 1, block.stop), indent_of(line))
    return found


def _kind_of_list(line: str) -> str | None:
    is_top_key = ":" in line and len(line) < 30 and indent_of(line) <= 2 and "-" not in line[:4]
    return _LISTS.get(key(line)) if is_top_key else None


def _records(doc: Document, numbers: range, margin: int) -> list[Declaration]:
    """A list of `- campo: name` records, or a mapping from each name to its properties."""
    lines = _lines_under(doc, numbers, margin)
    if not lines:
        return []
    depth = indent_of(lines[0])
    found: list[Declaration] = []
    last_key = ""
    for line in lines:
        if indent_of(line) == depth:
            if not _opens_a_record(line):
                found.append(_described(unmarked(line)))
                continue
            found.append({})
        label, colon, value = _pair(line)
        if colon and indent_of(line) <= depth + 4:
            last_key = _KEYS.get(key(label), "")
            found[-1].setdefault(last_key, value)
        elif last_key == "choices" and MARKER.match(line):
            found[-1]["choices"] += f",{unmarked(line)}"
    return _well_named(found)


def _lines_under(doc: Document, numbers: range, margin: int) -> list[str]:
    """The lines that belong to a key at this margin, without blank lines and comments."""
    lines = []
    for number in numbers:
        line = doc.lines[number]
        if line.strip()[:1] in ("", "#"):
            continue
        is_item_at_margin = indent_of(line) == margin and MARKER.match(line)
        if indent_of(line) <= margin and not is_item_at_margin:
            break
        lines.append(line)
    return lines


def _pair(line: str) -> tuple[str, str, str]:
    label, colon, value = unmarked(line).partition(":")
    return label, colon, value.partition(" #")[0].strip()


def _opens_a_record(line: str) -> bool:
    label, _, value = _pair(line)
    return bool(MARKER.match(line)) and key(label) in _KEYS and " " not in value


def _well_named(records: list[Declaration]) -> list[Declaration]:
    unquoted = [record | {"name": record.get("name", "").strip("\"'`")} for record in records]
    return [record for record in unquoted if re.fullmatch(r"[\w.-]+", record["name"])]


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
                found.append(_declared_in_row(head, cells(line)))
            elif block.start in doc.items and unmarked(line)[:1] in ("`", "*"):
                found.append(_described(unmarked(line)))
    return [record for record in found if record.get("name")]


def _declared_in_row(head: list[str], row: list[str]) -> Declaration:
    record = {name: cell for name, cell in zip(head, row, strict=False) if cell.strip("-—")}
    record["name"] = _described(record.get("name", "")).get("name", "")
    return record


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
