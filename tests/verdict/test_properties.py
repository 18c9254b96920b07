"""After any sequence of file and git operations, `changes` is the difference of the two trees, and reject undoes it."""

import os
import random
import shlex

import pytest

from support.reviewing import assert_reject_restores, files, state

PATHS = ["shop/price.py", "shop/a", "shop/a/b", "shop/é x", "billing/ledger.py", "billing", "README.md", "n/-o\nk"]
ROOM = 'for d in "$(dirname "$p")" "$p"; do [ ! -L "$d" ] || rm -- "$d"; done; d=$(dirname "$p"); '
ROOM += '[ -d "$d" ] || { rm -f "$d"; mkdir -p "$d"; }; [ ! -d "$p" ] || rm -r "$p"; '
ON_FILES = [
    ROOM + 'echo $n >> "$p"',
    ROOM + 'printf "\\0\\377$n" > "$p"',
    ROOM + 'printf "a\\r\\n$n" > "$p"',
    ROOM + ': > "$p"',
    ROOM + 'ln -sf "gone$n" "$p"',
    ROOM + '[ "$p" = "$q" ] || mv "$q" "$p"',
    'rm -r "$p"',
    '[ ! -L "$p" ] && [ -f "$p" ] && chmod +x "$p"',
    '[ ! -L "$p" ] && [ -f "$p" ] && cp -p "$p" "$STAGE/f" && '
    'tr 0-8 1-9 < "$STAGE/f" > "$p" && touch -r "$STAGE/f" "$p"',
]
ON_GIT = [
    'git add -- "$p"',
    'git add -N -- "$p"',
    "git add -u",
    'git rm -r --cached -- "$p"',
    'git checkout -- "$p"',
    'git update-index --assume-unchanged -- "$p"',
    'git update-index --skip-worktree -- "$p"',
    "git commit -am $n",
    "git commit --amend -m $n",
    "git reset",
    "git reset --hard",
    "git stash -m $n",
    "git tag t$n",
    "git checkout -b b$n",
]
EXECUTORS_OWN = [
    "git clean -fd",
    "git stash pop",
    "git stash -u",
    "git gc --prune=now",
    'echo "$p" >> .git/info/exclude',
]


def script(chance, operations, steps):
    """An operation that does not apply fails, and is passed over."""
    lines = []
    for _ in range(steps):
        p, q = (shlex.quote(chance.choice(PATHS)) for _ in range(2))
        operation = chance.choice(chance.choice([ON_FILES, operations]))
        lines.append(f"(p={p}; q={q}; n={chance.randrange(1000)}; {operation}) >/dev/null 2>&1 || true")
    return "\n".join(lines)


def as_git_sees(tree):
    return {path: (mode if mode == "link" else mode & 0o100, content) for path, (mode, content) in tree.items()}


@pytest.mark.parametrize("seed", range(int(os.environ.get("AIOX_TEST_SEEDS", "20"))))
def test_changes_equal_the_difference_and_reject_restores(project, seed):
    chance = random.Random(seed)
    project.sh(script(chance, ON_GIT, chance.randrange(12)) or "true")
    start = state(project)
    run = project.run(script(chance, ON_GIT + EXECUTORS_OWN, chance.randrange(4, 24)), "--allow-dirty")
    old, new = as_git_sees(start["files"]), as_git_sees(files(project.root))
    expected = {
        path: "added" if path not in old else "deleted" if path not in new else "modified"
        for path in old | new
        if old.get(path) != new.get(path)
    }
    review = project.review(run)
    assert {each["path"]: each["status"] for each in review.json["changes"]} == expected
    assert review.flagged >= {path for path in expected if not path.startswith("shop/")}
    assert_reject_restores(project, run, start)
