"""Names that a disk takes for one: in another case, or with accents composed or decomposed."""

import unicodedata

import pytest

from aiox_delegate.model.scope import Scope, anchor
from aiox_delegate.tree import file_stats

COMPOSED = "ação"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)
STAT = (1, 0o100644, 1, 1, 1)


def on_disk(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


@pytest.mark.parametrize(("listed", "in_git"), [("Src", "src"), (DECOMPOSED, COMPOSED), (COMPOSED.upper(), DECOMPOSED)])
def test_files_take_gits_spelling_and_new_ones_their_neighbours(tmp_path, listed, in_git):
    on_disk(tmp_path, f"{in_git}/a.py")  # Such a disk answers to git's spelling too.
    manifest = {f"{listed}/A.py": STAT, f"{listed}/deep/New.py": STAT, "other": STAT}
    aliases = file_stats.find_aliases(tmp_path, {f"{in_git}/a.py", "other"}, manifest)
    respelled = file_stats.in_gits_spelling(manifest, aliases, composes_accents=False)
    assert set(respelled) == {f"{in_git}/a.py", f"{in_git}/deep/New.py", "other"}


def test_where_case_counts_another_spelling_is_another_file(tmp_path):
    assert file_stats.find_aliases(tmp_path, {"a.py"}, {"A.py"}) == {}


def test_git_may_hold_two_spellings_of_one_folder(tmp_path):
    on_disk(tmp_path, "Src/a.py")
    aliases = file_stats.find_aliases(tmp_path, {"Src/a.py", "src/b.py"}, {"src/a.py", "src/b.py"})
    assert aliases == {"src/a.py": "Src/a.py"}


def test_new_files_are_composed_where_git_composes_them():
    assert list(file_stats.in_gits_spelling({DECOMPOSED: STAT}, {}, composes_accents=True)) == [COMPOSED]


@pytest.mark.parametrize("pattern", ["{}", "{}/**", "**/{}/*.py"])
@pytest.mark.parametrize(("typed", "named"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_a_pattern_matches_either_encoding_and_case_where_the_disk_does(pattern, typed, named):
    forbidden = anchor([pattern.format(typed)])
    assert Scope(allowed=("**",), forbidden=forbidden).forbids(f"{named}/a.py")
    assert not Scope(allowed=("**",), forbidden=forbidden).forbids(f"{named.upper()}/a.py")
    assert Scope(allowed=("**",), forbidden=forbidden, caseless=True).forbids(f"{named.upper()}/a.py")
