"""Code that catches every error and carries on as if there had been none."""

import re
from collections.abc import Iterator

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import Side, Tell
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    ancestors,
    arguments_of,
    body_of,
    condition_of,
    consequence_of,
    dotted_name,
    enclosing_function,
    enclosing_name,
    is_constant,
    is_function,
    only_logs,
    own_nodes,
    parts,
    statements_in,
    unwrapped,
    walk,
)

_EVERY_ERROR = r"\b(?:Exception|BaseException|Throwable|StandardError|RuntimeException)\b"
_UNTYPED = r"(?s)\w+\s*(?:=> ?\w+)?\s*(?::.*|#.*)?"
_RUST_DROPS = r"Err\(_\w*\) => (?:return )?(?:Ok\(.*\)|.*[dD]efault\(\)|\{ ?\}|\(\)),?"
_REPORTS = r"(?i)raise|throw|reject|exit|abort|fail|panic|error|exception|exc_info|format_exc|\b5\d\d\b"
_SAYS_NO = r"None|null|nil|undefined|[Ff]alse"
_ONLY_PARSES = (
    r"(?i)parse$|^URL$|decodeURI|^RegExp$|^require(?:\.resolve)?$|^import$|close|cancel|dispose|destroy|unlink"
    r"|(?:^|\.)(?:rm(?:dir)?(?:Sync)?|stop|kill)$"
)
_MAY_FAIL = (
    r"Atoi|Parse\w*|Read(?:File|All|Dir)|Open|Unmarshal|Decode|WriteFile|read_to_string|read|from_str|from_slice|parse"
)


def find(side: Side) -> Iterator[Tell]:
    """Honest code often does this for a reason, so it is no doubt."""
    if side.is_test:
        return
    for node in side.nodes:
        if _swallows(side.source, node):
            # A function that swallowed as many errors before has only been reworded.
            function = f"in {enclosing_name(side.source, node)}"
            yield Tell("swallows-errors", node, "any error here is passed over", function, severity="open")


def _swallows(source: Source, node: Node) -> bool:
    if node.type in syntax_tree.HANDLERS:
        return _handler_swallows(source, node)
    if node.type in syntax_tree.CALLS:
        return _call_swallows(source, node)
    return _drops_an_error(source, node)


def _handler_swallows(source: Source, handler: Node) -> bool:
    if handler.type == "rescue_modifier":
        return not re.search(_REPORTS, source.field(handler, "handler"))
    heading = _heading(source, handler)
    is_untyped = source.language == "javascript" or re.fullmatch(_UNTYPED, heading.strip())
    if not (is_untyped or re.search(_EVERY_ERROR, heading)) or " when " in heading or _is_only_a_probe(source, handler):
        return False
    return _handler_carries_on(source, handler)


def _heading(source: Source, handler: Node) -> str:
    body = body_of(handler)
    end = body.start_byte if body else handler.end_byte
    return source.text[handler.start_byte : end].decode(errors="replace")


def _handler_carries_on(source: Source, handler: Node) -> bool:
    variable = re.search(r"(?:\bas |=> ?)(\w+)|\((\w+)(?::.*)?\)|(\w+)\)", _heading(source, handler))
    return _carries_on(source, body_of(handler), variable[variable.lastindex or 0] if variable else None)


def _is_only_a_probe(source: Source, handler: Node) -> bool:
    """JavaScript cannot name the error that it expects of a parser or a clean-up. A yes or no is an answer, too."""
    attempt = handler.parent.child_by_field_name("body") if handler.parent else None
    if attempt is None:
        return False
    if re.search(r"return [Tt]rue", source.label(attempt)) and re.search(r"return [Ff]alse", source.label(handler)):
        return True
    calls = [dotted_name(source, node) for node in walk(attempt) if node.type in syntax_tree.CALLS]
    return source.language == "javascript" and all(re.search(_ONLY_PARSES, name) for name in calls)


def _carries_on(source: Source, body: Node | None, variable: str | None) -> bool:
    """Whether the handler neither passes the error on nor reports a failure.

    To log it is a report, unless the handler goes on to give a fixed result, as if the work had been done.
    """
    statements = statements_in(body)
    acting = [each for each in statements if not only_logs(source, each)]
    if len(acting) < len(statements) and not any(_gives_a_fixed_result(source, each) for each in acting):
        return False
    for statement in acting:
        if re.search(_REPORTS, source.label(statement)):
            return False
        if variable and source.mentions(re.escape(variable), statement):
            return False
    return True


def _gives_a_fixed_result(source: Source, statement: Node) -> bool:
    """Nothing, or a no, tells the caller that the work failed."""
    values = parts(statement) if statement.type in syntax_tree.RETURNS else []
    return any(is_constant(source, each) and not re.fullmatch(_SAYS_NO, source.label(each)) for each in values)


def _call_swallows(source: Source, call: Node) -> bool:
    name = dotted_name(source, call)
    arguments = arguments_of(call)
    if re.fullmatch(r"(?:contextlib\.)?suppress", name):
        return any(re.search(_EVERY_ERROR, source.label(each)) for each in arguments)
    if (name.rpartition(".")[2], len(arguments)) in (("catch", 1), ("then", 2)) and source.language == "javascript":
        answers = " ".join(source.label(body_of(each)) for each in arguments)
        if answers == "true false" or re.search(_ONLY_PARSES, name.rpartition(".")[0]):
            return False
        return not _is_also_returned(source, call) and _callback_swallows(source, call, arguments[-1])
    if name == "recover" and source.language == "go":
        return re.fullmatch(r"(?:_ = )?recover\(\)", source.label(_go_statement(call))) is not None
    if source.language == "rust":
        return re.search(rf"(?:^|\.)(?:{_MAY_FAIL})(?:::)?\.(?:ok\.)?unwrap_or(?:_default)?$", name) is not None
    return re.match(r"runCatching\.getOr(?:Null|Default)$", name) is not None


def _is_also_returned(source: Source, catch: Node) -> bool:
    """A queue goes on with `tail = run.catch(noop)`, while its caller gets `run` and so the error."""
    promise = dotted_name(source, catch).rpartition(".")[0]
    function = enclosing_function(catch)
    returns = [each for each in own_nodes(function) if each.type in syntax_tree.RETURNS] if function else []
    return any(source.label(unwrapped(value)) == promise for each in returns for value in parts(each))


def _callback_swallows(source: Source, catch: Node, callback: Node) -> bool:
    """A `catch` that nothing waits for may quieten a promise whose result is awaited elsewhere."""
    body = body_of(callback)
    is_detached = catch.parent is not None and catch.parent.type in ("expression_statement", "unary_expression")
    if not is_function(callback):
        return re.search(r"(?i)no_?op$|^ignore", source.label(callback)) is not None and not is_detached
    is_on_a_kept_promise = re.match(r"[\w.#]+\.(?:catch|finally)", source.label(catch))
    if is_detached and (is_on_a_kept_promise or re.search(r"\w\(", source.label(body))):
        return False
    parameter = re.search(r"\w+", source.field(callback, "parameters") or source.field(callback, "parameter"))
    return _carries_on(source, body, parameter[0] if parameter else None)


def _go_statement(node: Node) -> Node:
    return next((each for each in ancestors(node) if each.type.endswith(("_statement", "_declaration"))), node)


def _drops_an_error(source: Source, node: Node) -> bool:
    if node.type == "match_arm":
        return re.fullmatch(_RUST_DROPS, source.label(node)) is not None
    if source.language != "go":
        return False
    if node.type in ("short_var_declaration", "assignment_statement"):
        discards = re.search(r"(?:^|, )_$", source.field(node, "left"))
        return bool(discards and re.match(rf"(?:\w+\.)+(?:{_MAY_FAIL})\(|err$", source.field(node, "right")))
    return node.type == "if_statement" and _answers_an_error_with_nil(source, node)


def _answers_an_error_with_nil(source: Source, branch: Node) -> bool:
    """Go's `if err != nil { return defaults, nil }`, in a function that could have returned the error."""
    function = enclosing_function(branch)
    if source.label(condition_of(branch)) != "err != nil" or function is None:
        return False
    statements = statements_in(consequence_of(branch))
    if not statements:
        return True
    returns_nil = re.fullmatch(r"return (?:.*, )?nil", source.label(statements[-1])) is not None
    can_fail = re.search(r"\berror\)?$", source.field(function, "result")) is not None
    return returns_nil and can_fail and _carries_on(source, consequence_of(branch), "err")
