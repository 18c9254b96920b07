import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.model.scope import Scope, anchor, literal, matcher, may_overlap

names = st.sampled_from(["a", "ab", ".a", "a.py", "[id]", "(g)", "é", "a b", "!a", "-a", "a\nb", "A", "a+|"])
paths = st.lists(names, min_size=1, max_size=4).map("/".join)
wildcards = st.sampled_from(["*", "**", "*.py", "a*", "?", "[*]"])
patterns = st.lists(names.filter(lambda name: "\n" not in name) | wildcards, min_size=1, max_size=4).map("/".join)


def reference(pattern, path):
    """The rules in their plainest form. A pattern that ends in a name covers what is under that name."""

    def walk(wanted, found):
        if not wanted:
            return not found or not {"*", "?"} & set(pattern.rpartition("/")[2])
        if wanted[0] == "**":
            return any(walk(wanted[1:], found[skip:]) for skip in range(not wanted[1:], len(found) + 1))
        fits = bool(found) and fnmatch.fnmatchcase(found[0], wanted[0].replace("[", "[[]"))
        return fits and walk(wanted[1:], found[1:])

    return walk(pattern.split("/"), path.split("/"))


@given(patterns, paths)
def test_matching_follows_the_rules(pattern, path):
    is_the_folder_itself = pattern.endswith("/**") and path == pattern.removesuffix("/**")  # As a submodule is.
    assert matcher(anchor([pattern]))(path) == (reference(pattern, path) or is_the_folder_itself)


@given(patterns, paths, paths)
def test_a_working_directory_only_moves_the_anchor(pattern, base, path):
    assert matcher(anchor([pattern], base.replace("\n", "")))(f"{base.replace(chr(10), '')}/{path}") == matcher(
        anchor([pattern])
    )(path)


@given(st.lists(patterns, max_size=3), st.lists(patterns, max_size=3), paths)
def test_what_is_not_allowed_is_forbidden_and_forbidden_wins(allowed, forbidden, path):
    scope = Scope(allowed=anchor(allowed), forbidden=anchor(forbidden, forbidding=True))
    is_allowed = any(matcher(anchor([each]))(path) for each in allowed)
    is_forbidden = any(matcher(anchor([each], forbidding=True))(path) for each in forbidden)
    assert (scope.objection(path) is None) == (is_allowed and not is_forbidden)


@given(st.text("a*?[]{},\\!. ", min_size=1, max_size=6), st.text("a*?[]{},\\!. ", min_size=1, max_size=6))
def test_a_literal_matches_itself_alone(path, other):
    assert matcher((literal(path),))(other) == (other == path)
    assert matcher((literal(path),))(path)


@st.composite
def patterns_matching(draw, path):
    """Patterns that are drawn at random hardly ever share a path, so these are made from one."""
    segments = []
    for name in path:
        forms = [name, "*", "**", f"{name[0]}*", f"*{name[-1]}", f"?{name[1:]}", f"{name[0]}*{name[1:]}"]
        segments.append(draw(st.sampled_from(forms)))
    folder = segments[: draw(st.integers(1, len(path)))]
    return "/".join(folder) + ("/" if len(folder) < len(path) else "")


@given(st.data(), st.lists(st.sampled_from(["ab", "a.py", ".a", "[id]", "é.ts"]), min_size=1, max_size=3))
def test_patterns_that_share_a_path_may_overlap(data, path):
    first, second = (anchor([data.draw(patterns_matching(path))]) for _ in range(2))
    assert matcher(first)("/".join(path)) and matcher(second)("/".join(path))
    assert may_overlap(*first, *second)


@pytest.mark.parametrize(("first", "second"), [("a/**", "b/**"), ("a/*.py", "a/*.ts"), ("a*", "b*"), ("a/b", "a/c*")])
def test_patterns_that_share_no_path_do_not_overlap(first, second):
    assert not may_overlap(first, second)


@pytest.mark.parametrize(
    ("pattern", "forbidding", "inside", "outside"),
    [
        ("*.sql", True, "a/b/.c.sql", "a/sql"),
        ("*.sql", False, "c.sql", "a/c.sql"),
        ("*.{sql,db}", True, "a/c.db", "a/c.d"),
        ("package.json", True, "package.json", "a/package.json"),
        ("./src/ok/", False, "src/ok/a/b", "src/okay/b"),
        ("/src", False, "src/a", "a/src/a"),
        ("src/*", False, "src/.a", "src/a/b"),
        ("src/*/", False, "src/a/b/c", "src/a"),
        ("src/**.py", False, "src/a/b.py", "src/a/b.pyc"),
        ("src/*.py", False, "src/a\nb.py", "src/a.py\n"),
        ("app/(shop)/[id]/*.tsx", False, "app/(shop)/[id]/p.tsx", "app/(shop)/i/p.tsx"),
        ("app/[...all]/**", False, "app/[...all]/p", "app/a/p"),
        ("src\\ok\\**", False, "src/ok/a", "src/a"),
        ("{a,b/{c,d}}/**", False, "b/d/e", "b/e"),
    ],
)
def test_patterns_as_people_write_them(pattern, forbidding, inside, outside):
    matches = matcher(anchor([pattern], forbidding=forbidding))
    assert matches(inside) and not matches(outside)
