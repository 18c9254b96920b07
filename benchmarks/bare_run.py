"""usage: python bare_run.py launch|run|batch

Only what a run cannot do without: loading the libraries, looking at every file, and asking git. It reads no story,
stores no record and judges nothing, so no tuning of our own code could take a run below its time.
"""

import fcntl
import os
import subprocess
import sys
import tempfile

CORES = os.cpu_count()
LIBRARIES = ("click", "msgspec", "yaml", "hashlib", "json", "pathlib")
PARSER = ("tree_sitter", "tree_sitter_python")
REFS_AND_SETTINGS = (("for-each-ref", "refs/heads"), ("config", "--list"))
IDENTITY = ("-c", "user.name=Bench", "-c", "user.email=bench@localhost")


def beside(work, *arguments):
    """Starts the work in a fork, and gives a function that waits for it."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            work(*arguments)
            status = 0
        finally:
            os._exit(status)

    def wait():
        assert os.waitpid(child, 0)[1] == 0

    return wait


def load(*modules):
    for module in modules:
        __import__(module)


def git(*arguments, stdin=""):
    return subprocess.run(["git", *arguments], input=stdin, capture_output=True, text=True, check=True).stdout.strip()


def start_git(*arguments):
    return subprocess.Popen(["git", "--no-optional-locks", *arguments], stdout=subprocess.DEVNULL)


def look_at(folder, found):
    """Notes the folder's files, and gives its subfolders."""
    descriptor, subfolders = os.open(folder, os.O_RDONLY), []
    for entry in os.scandir(descriptor):
        if not entry.is_dir(follow_symlinks=False):
            found[f"{folder}/{entry.name}"] = entry.stat(follow_symlinks=False)
        elif entry.name not in (".git", ".aiox"):
            subfolders.append(f"{folder}/{entry.name}")
    os.close(descriptor)
    return subfolders


def descend(folders):
    found = {}
    for folder in folders:
        folders += look_at(folder, found)


def scan(*git_calls):
    """Looks at every file, on all cores if there are many, while git answers."""
    processes = [start_git(*call) for call in git_calls]
    folders = ["."]
    while 0 < len(folders) < 500:
        folders += look_at(folders.pop(0), {})
    shares = [beside(descend, folders[core::CORES]) for core in range(1, CORES)] if folders else []
    descend(folders[::CORES])
    for wait in shares:
        wait()
    assert not any(process.wait() for process in processes)


def take_baseline(name):
    scan(("status", "--porcelain", "--ignored=matching"), ("ls-files", "--stage", "-v"), *REFS_AND_SETTINGS)
    git("update-ref", f"refs/bare/{name}-baseline", "HEAD")


def work_and_snapshot(name, seconds):
    path = f"shop/{name}.py"
    subprocess.run(f"sleep {seconds}; echo weight >> {path}", shell=True, check=True)
    os.environ["GIT_INDEX_FILE"] = f"{os.environ['HOME']}/bare-index-{name}"
    scan(("read-tree", "HEAD"), *REFS_AND_SETTINGS)
    git("update-index", "--add", path)
    tree = git("write-tree")
    git("update-ref", f"refs/bare/{name}", tree)
    git("diff-tree", "-r", "--patch", "HEAD", tree)
    git("cat-file", "--batch", stdin=f"{tree}:{path}\n")


def task(name, folder):
    with open(f"{os.environ['HOME']}/bare.lock", "w") as lock:  # Git cannot add two worktrees at once.
        fcntl.flock(lock, fcntl.LOCK_EX)
        git("worktree", "add", "--detach", folder)
    os.chdir(folder)
    take_baseline(name)
    work_and_snapshot(name, 2)


def batch():
    load(*LIBRARIES)
    folder = tempfile.mkdtemp(dir=os.environ["HOME"])
    tasks = {name: beside(task, name, f"{folder}/{name}") for name in "abcdef"}
    load(*PARSER)
    os.environ["GIT_INDEX_FILE"] = f"{folder}/index"
    head = git("rev-parse", "HEAD")
    git("read-tree", head)
    for name, wait in tasks.items():
        wait()
        git("update-index", "--index-info", stdin=git("ls-tree", f"refs/bare/{name}", f"shop/{name}.py"))
        head = git(*IDENTITY, "commit-tree", "-p", head, "-m", name, git("write-tree"))
        git("update-ref", "refs/bare/integrated", head)


def launch():
    wait_for_markdown = beside(load, "markdown_it")
    load(*LIBRARIES)
    wait_for_markdown()
    take_baseline("price")


def run():
    launch()
    work_and_snapshot("price", 0)
    load(*PARSER)


{"launch": launch, "run": run, "batch": batch}[sys.argv[1]]()
os._exit(0)
