"""Giving a worktree the submodules that the user has checked out, without the network."""

from pathlib import Path

from aiox_delegate.git.runner import Git, split
from aiox_delegate.model.change import GITLINK


def check_out(git: Git, checkout: Path) -> list[str]:
    """Clones each from the user's own copy. Gives those whose commit the user does not have."""
    if not (git.root / ".gitmodules").is_file():
        return []
    missing = []
    for path, commit in _gitlinks(git).items():
        original, target = checkout / path, git.root / path
        if not (original / ".git").exists():
            continue
        if not (target / ".git").exists():
            source = Git.discover(original)
            options = ("--quiet", "--no-checkout", "--template=", f"--config=lfs.storage={source.common_dir}/lfs")
            Git(git.root)(
                "clone", *options, "--", str(source.common_dir), str(target), settings=("safe.bareRepository=all",)
            )
            Git.discover(target)("remote", "remove", "origin")  # A push from here must not reach the user's copy.
        module = Git.discover(target)
        if module.succeeds("checkout", "--quiet", "--force", "--detach", commit):
            missing += [f"{path}/{inner}" for inner in check_out(module, original)]
        else:
            missing.append(path)
    return missing


def _gitlinks(git: Git) -> dict[str, str]:
    links = {}
    for line in split(git("ls-files", "-z", "--stage")):
        facts, _, path = line.partition("\t")
        mode, commit, _ = facts.split()
        if mode == GITLINK:
            links[path] = commit
    return links
