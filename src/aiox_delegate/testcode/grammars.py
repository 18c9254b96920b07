"""Which tree-sitter grammar reads which file. Importing this loads none of them."""

_SUFFIXES = {
    "python": "py",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "kotlin": "kt",
    "c_sharp": "cs",
    "ruby": "rb",
}
_GRAMMARS = {suffix: grammar for grammar, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

# A syntax tree takes up to a hundred times the memory of its text.
LARGEST_FILE = 2_000_000
# Finding a node's parent takes time in proportion to its depth.
DEEPEST_TREE = 250


def grammar_of(path: str) -> str | None:
    _, dot, suffix = path.rpartition(".")
    return _GRAMMARS.get(suffix) if dot else None


def language_of(path: str) -> str | None:
    """TypeScript counts as JavaScript: it has a grammar of its own, and the same tests and habits."""
    grammar = grammar_of(path)
    return "javascript" if grammar in ("typescript", "tsx") else grammar
