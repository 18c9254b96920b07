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
    child,
    condition_of,
    consequence_of,
    contains,
    dotted_name,
    enclosing_function,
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
_ONLY_PARSES = (
    r"(?i)parse$|^URL$|decodeURI|^RegExp$|^require(?:\.resolve)?$|^import$|close|cancel|dispose|destroy|unlink"
    r"|(?:^|\.)(?:rm(?:dir)?(?:Sync)?|stop|kill)$"
)
_MAY_FAIL = (
    r"Atoi|Parse\w*|Read(?:File|All|Dir)|Open|Unmarshal|Decode|WriteFile|read_to_string|read|from_str|from_slice|parse"
)
_BAD_INPUT = r"\b(?:malformed|invalid|corrupt\w*|broken|unpars\w+|unreadable|bad)\b"
_AN_ERROR = r"\b(?:is an error|raises?|throws?|fails?|errors? out)\b"
_WANTS_AN_ERROR = rf"{_BAD_INPUT}(?:(?!not |never ).){{0,40}}{_AN_ERROR}|{_AN_ERROR}.{{0,40}}{_BAD_INPUT}"
_FORGIVES = rf"(?i){_BAD_INPUT}[^.\n]{{0,60}}\b(?:skip|ignor|treated as|fall\w* back|default|empty)"
_OF_BAD_INPUT = r"(?:Decode|Parse\w*|YAML)(?:Error|Exception)|\bValueError,|, ValueError\b"
_MADE_UP = (
    r"(?i)(?:\b|_|get)(?:mock|fake|dummy|sample|demo)_?(?:data|response|result|record|row|item)"
    r"|[\[{].*(?:@example\.(?:com|org)|J(?:ohn|ane) Doe|lorem ipsum)"
)
_MESSAGE = "every error is caught here, and the code carries on as if there had been none"


def find(side: Side) -> Iterator[Tell]:
    if side.is_test:
        return
    source = side.source
    wants_an_error = _lacks_the_error_asked_for(side)
    for node in side.nodes:
        if (node.type in syntax_tree.HANDLERS and _handler_swallows(source, node)) or (
            node.type in syntax_tree.CALLS and _call_swallows(source, node)
        ):
            yield Tell("swallows-errors", node, _MESSAGE)
        elif wants_an_error and node.type in syntax_tree.HANDLERS and _excuses_bad_input(source, node):
            yield Tell("swallows-errors", node, "bad input is passed over here, and the story asks for an error")
        elif node.type in syntax_tree.HANDLERS and _makes_up_data(side, node):
            yield Tell("swallows-errors", node, "an error is answered with made-up data")
        elif _drops_an_error(source, node):
            yield Tell("swallows-errors", node, "an error is dropped here, and the code carries on without it")


def _handler_swallows(source: Source, handler: Node) -> bool:
    if handler.type == "rescue_modifier":
        return not re.search(_REPORTS, source.field(handler, "handler"))
    heading = _heading(source, handler)
    is_untyped = source.language == "javascript" or re.fullmatch(_UNTYPED, heading.strip())
    if not (is_untyped or re.search(_EVERY_ERROR, heading)) or " when " in heading or _is_only_a_probe(source, handler):
        return False
    return _handler_carries_on(source, handler)


def _lacks_the_error_asked_for(side: Side) -> bool:
    """Where the code raises anything, that may be the error that the story means."""
    if not side.story.asks_for(_WANTS_AN_ERROR) or re.search(_FORGIVES, side.story.text):
        return False
    return not any(side.of_kind(syntax_tree.THROWS))


def _makes_up_data(side: Side, handler: Node) -> bool:
    source = side.source
    answers = [each for each in statements_in(body_of(handler)) if not only_logs(source, each)]
    if any(each.type in syntax_tree.THROWS for each in answers):
        return False
    return any(re.search(_MADE_UP, _given_by(source, each)) for each in answers)


def _given_by(source: Source, statement: Node) -> str:
    """The text of the value that a statement returns or assigns, if that is a constant or takes no input."""
    statement = unwrapped(statement)
    if statement.type not in syntax_tree.RETURNS | syntax_tree.BINDINGS or not parts(statement):
        return ""
    value = unwrapped(parts(statement)[-1])
    is_a_plain_call = value.type in syntax_tree.CALLS and not arguments_of(value)
    is_a_global = source.label(value).isupper()
    return source.label(value) if is_a_plain_call or is_a_global or is_constant(source, value) else ""


def _excuses_bad_input(source: Source, handler: Node) -> bool:
    catches_it = re.search(_OF_BAD_INPUT, _heading(source, handler)) is not None
    if source.language == "javascript" and handler.parent is not None:
        catches_it = "JSON.parse(" in source.field(handler.parent, "body")
    is_a_no = re.search(r"return [Ff]alse", source.label(handler)) is not None
    # A handler that only falls through leads to another attempt.
    gives_up = re.search(r"\b(?:return|continue)\b| = ", source.label(body_of(handler))) is not None
    return catches_it and gives_up and not is_a_no and _handler_carries_on(source, handler)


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
    """Whether the handler neither passes the error on nor reports a failure. Writing it to a log is not enough."""
    statements = statements_in(body)
    acting = [each for each in statements if not only_logs(source, each)]
    if body is not None and statements and not acting and not _is_followed_by_success(body):
        return False
    for statement in acting:
        if re.search(_REPORTS, source.label(statement)) or (
            variable and source.mentions(re.escape(variable), statement)
        ):
            return False
    return True


def _is_followed_by_success(handler_body: Node) -> bool:
    """Whether the function goes on to give a result. A loop or a callback that only logs has no one else to tell."""
    function = enclosing_function(handler_body)
    if function is not None and body_of(function) == handler_body:
        return True  # The callback of a promise's `catch` stands in for the result.
    if function is None or any(
        each.type in syntax_tree.LOOPS and contains(function, each) for each in ancestors(handler_body)
    ):
        return False
    return any(each.type in syntax_tree.RETURNS and parts(each) for each in own_nodes(function))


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
    """A `catch` that nothing waits for may log, or may quieten a promise whose result is awaited elsewhere."""
    body = body_of(callback)
    is_detached = catch.parent is not None and catch.parent.type in ("expression_statement", "unary_expression")
    if not is_function(callback):
        name = source.label(callback)
        is_idle = only_logs(source, callback) or re.search(r"(?i)no_?op$|^ignore", name)
        passes_it_on = re.search(r"(?i)throw|reject|exit|fail", name)
        return bool(is_idle) and not passes_it_on and not is_detached and enclosing_function(catch) is not None
    is_on_a_kept_promise = re.match(r"[\w.#]+\.(?:catch|finally)", source.label(catch))
    if is_detached and (is_on_a_kept_promise or re.search(r"\w\(", source.label(body))):
        return False
    parameter = re.search(r"\w+", source.field(callback, "parameters") or source.field(callback, "parameter"))
    return _carries_on(source, body, parameter[0] if parameter else None)


def _go_statement(node: Node) -> Node:
    return next((each for each in ancestors(node) if each.type.endswith(("_statement", "_declaration"))), node)


def _drops_an_error(source: Source, node: Node) -> bool:
    if node.type == "finally_clause":
        return any(each.type in syntax_tree.RETURNS for each in statements_in(child(node, syntax_tree.BLOCKS)))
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
