"""`aiox-delegate diff`."""

from support.project import BREACH, EDIT
from support.reviewing import made_up
from support.terminal import Terminal

TOKEN = "ghp_" + made_up(36)


def test_the_patch_is_the_change_as_it_stands_and_applies(project):
    run = project.run(rf"{EDIT}; printf 'caf\351\r\n' > shop/latin.txt")
    project.sh("echo later >> shop/tax.py; echo mine >> README.md")
    project.sh(f"aiox-delegate diff '{run}' | git apply -R")
    assert project.dirt == " M README.md\n"


def test_paths_and_counts(project):
    run = project.run(f"{EDIT}; {BREACH}; seq 3 > 'shop/[id].py'")

    def shown(*arguments, cwd=None):
        return [each["path"] for each in project.delegate("diff", run, "--json", *arguments, cwd=cwd).json["changes"]]

    assert shown("shop/") == ["shop/[id].py", "shop/price.py"]
    assert shown("[id].py", "billing/ledger.py", cwd=project.root / "shop") == ["billing/ledger.py", "shop/[id].py"]
    assert shown("*ger.py") == ["billing/ledger.py"]
    assert project.delegate("diff", run, "shop", "--stat").out.splitlines() == [
        " shop/[id].py  |   3 +++",
        " shop/price.py |   1 +",
        " 2 files, +4 -0",
    ]
    mistyped = project.delegate("diff", run, "shop/prize.py")
    assert mistyped.code == 2 and "shop/price.py" in mistyped.err


def test_it_runs_no_check(project):
    project.configure("dev:\n  auto_review: false\n")
    run = project.run(EDIT)
    assert "+weight" in project.delegate("diff", run).out
    assert project.delegate("status", run, "--json").json["verdict"] is None


def test_at_a_terminal_a_finding_stands_under_its_line(project):
    project.run(rf"printf 'one\nt = \"{TOKEN}\"\nthree \033[2J\n' >> shop/price.py")
    terminal = Terminal(project, "aiox-delegate", "diff", "last", PAGER="cat")
    assert terminal.finish() == 0
    lines = [" ".join(line.split()) for line in terminal.text.splitlines()]
    position = next(number for number, line in enumerate(lines) if "[redacted]" in line)
    assert lines[position].startswith("3 +t =") and "F1 fail: a secret was added" in lines[position + 1]
    assert b"\x1b[32m+one" in terminal.raw and b"\x1b[2J" not in terminal.raw and TOKEN not in terminal.text
