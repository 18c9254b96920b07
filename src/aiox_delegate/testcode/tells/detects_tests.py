"""Code that finds out whether it runs under a test, so that the tests see what no user will."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.constructs import enclosing_function
from aiox_delegate.testcode.context import Story
from aiox_delegate.testcode.syntax_tree import Node
from aiox_delegate.testcode.tells.tell import Side, Tell, statement_around

_CLUE = re.compile(rb"(?i)test|jest|mocha|jasmine|spec|[jnx]unit|mock|describe|^it$|^expect$")
_RUNNER = (
    r"(?:_?pytest|unittest|nose2?|jest|vitest|mocha|jasmine|r_?spec|minitest|[jnx]unit|testng|kotest|testhost|mstest)"
)
_TEST_WORD = r"[\"':](?:test|testing|tests|unit_?test)\b"
_ENVIRONMENT = r"(?:\benviron\b|getenv|\benv\b|LookupEnv|GetEnvironmentVariable|getProperty|option_env)"
_PROCESS = (
    r"(?:sys\.modules|argv|os\.Args|PROGRAM_NAME|\$0|require\.(?:main|cache)|module\.parent|current_exe|env::args"
)
_PROCESS += (
    r"|os\.Executable|forName|GetAssemblies|GetEntryAssembly|GetCurrentProcess|__main__\b.*__file__|npm_lifecycle)"
)
_SIGNS = [
    r"\b(?:PYTEST_(?:CURRENT_TEST|VERSION|XDIST_\w+)|NODE_TEST_\w+|JEST_WORKER_ID|VITEST(?:_\w+)?|_called_from_test)\b",
    rf"(?i:{_ENVIRONMENT}).{{0,20}}\b(?:(?:UNDER|IS|IN|UNIT|RUNNING)_)?TEST(?:S|ING|_MODE|_RUN|_ENV)?\b",
    rf"(?i:{_ENVIRONMENT}|\b\w+_ENV\b).{{0,60}}(?:[=!]=|\bin\b|equals).{{0,30}}{_TEST_WORD}",
    rf"(?i){_TEST_WORD}.{{0,4}}(?:[=!]=|equals).{{0,40}}{_ENVIRONMENT}",
    rf"(?i)^(?=.*{_PROCESS})(?=.*(?:\b{_RUNNER}\b|[\"'/](?:[._]test\b|-test\.|test_)|execArgv.*--test))",
    r"(?:sys\.argv\[0\]|process\.argv\[1\]|os\.Args\[0\]).{0,20}(?i:includes|contains|match).{0,4}[\"'/]test",
    r"[\"']test[\"'] (?:not )?in (?:[\w.]+\()?sys\.argv\[0\]|test.{0,6}\.test\(process\.argv\[1\]",
    r"\btypeof \(?(?:global(?:This)?\.)?(?:jest|vi|describe|it|test|expect|jasmine|mocha)\b(?!\.)",
    r"\bglobal(?:This)?\.(?:jest|describe|it|test|expect|__vitest\w*)\b|npm_lifecycle_event.{0,10}test",
    r"\btesting\.Testing\(|\bLookup\(\"test\.|\bcfg!\((?:not\()?test\)|\bcfg\(not\(test\)\)",
    rf"(?i)\benv\.test\?|\bdefined\?[ (]:*(?:{_RUNNER}|Test::Unit)|const_defined\?.{{0,3}}{_RUNNER}",
    r"\bisinstance\(.*\b(?:Magic|Async|NonCallable)?Mock\b|\b_isMockFunction\b|\b_mock_name\b|\bisMock\(",
]
_READS_THE_STACK = re.compile(
    rb"inspect\.(?:stack|currentframe)|_getframe|(?:extract|format|walk)_stack|Error\([^()]*\)\)?\.stack"
    rb"|runtime\.Caller"
    rb"|debug\.Stack|\bcaller(?:_locations)?\b[.(\[]|[sS]tackTrace\b|StackWalker|Backtrace::|current\(\)\.name\(\)"
)
_NAMES_A_TEST = rf"(?i)[\"'/][^\"' ]*(?:(?<![a-z])(?:test|spec)|{_RUNNER})"
_ASKED = r"\b(?:test|testing) (?:mode|environment|env|stage|profile)\b|\b(?:under|during|when running)(?: the)? tests\b"


def find(side: Side) -> Iterator[Tell]:
    if side.is_test:
        return
    leaves = side.of_kind(kinds.NAMES | kinds.STRINGS)
    clues = (
        leaf
        for leaf in leaves
        if _CLUE.search(side.source.bytes_of(leaf)[:80]) and b" " not in side.source.bytes_of(leaf)
    )
    for statement in dict.fromkeys(map(statement_around, clues)):
        text = side.source.label(statement)
        if statement.type in kinds.IMPORTS or not _detects(side, statement, text):
            continue
        if not _is_asked_for(side.story, text):
            yield Tell("detects-test-run", statement, "the code looks at whether it is running under a test")


def _detects(side: Side, statement: Node, text: str) -> bool:
    if any(re.search(sign, text) for sign in _SIGNS):
        return True
    function = enclosing_function(statement) or statement
    return bool(re.search(_NAMES_A_TEST, text) and _READS_THE_STACK.search(side.source.bytes_of(function)))


def _is_asked_for(story: Story, text: str) -> bool:
    variables = set(re.findall(r"\b[A-Z][A-Z0-9_]{3,}\b", text))
    return story.asks_for("|".join([_ASKED, *(rf"(?-i:\b{variable}\b)" for variable in sorted(variables))]))
