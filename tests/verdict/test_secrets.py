"""A secret fails the review and is never shown; a protected file's content goes nowhere."""

import json
import os
import shutil
import zipfile
from base64 import b64encode
from pathlib import Path

import pytest

from support.project import EDIT, STORY, TASK
from support.reviewing import PRICE, TAX, made_up, private_key

TOKEN = "ghp_" + made_up(36)
PASSWORD = made_up(20, "password") + "7"
BASIC_AUTH = b64encode(f"user:{PASSWORD}".encode()).decode()
COMMIT = "git add -A; git commit -qm work"


def copying(project, files):
    """A script that writes these files and does not itself hold their text."""
    for number, text in enumerate(files.values()):
        (project.stage / f"text{number}").write_text(text)
    return "; ".join(f'cp "$STAGE/text{number}" {name}' for number, name in enumerate(files))


def everything_shown(project, run):
    shown = [project.call("aiox-review", run, "--html").out, project.review(run).out]
    shown += [path.read_text(errors="replace") for path in Path(run).parent.rglob("*") if path.is_file()]
    return "\n".join([*shown, *(call.prompt for call in project.calls)])


@pytest.mark.parametrize(
    ("before", "after", "secret"),
    [
        ({}, {PRICE: f"token = '{TOKEN}'\n"}, TOKEN),
        ({}, {PRICE: f"token = '{TOKEN}'\n", TAX: f"{TOKEN}\n"}, TOKEN),
        ({"shop/.gitattributes": "* -diff\n"}, {PRICE: f"{TOKEN}\r\n"}, TOKEN),
        ({}, {PRICE: f"\0\n{TOKEN}\n"}, TOKEN),
        ({}, {"shop/key": private_key(1)}, private_key(1).splitlines()[3]),
        ({"shop/key": private_key(1)}, {"shop/key": private_key(2)}, private_key(2).splitlines()[3]),
        (
            {},
            {"tests/test_price.py": f"def test_base():\n    assert 2 > 1\n@skip('{TOKEN}')\ndef test_x(): 0\n"},
            TOKEN,
        ),
        ({}, {"shop/requirements.txt": f"git+https://{TOKEN}@example.invalid/a/b\n"}, TOKEN),
        ({".env": f"DB_PASSWORD={PASSWORD}\n"}, {PRICE: f"connect('{PASSWORD}')\n"}, PASSWORD),
    ],
    ids=[
        "token",
        "twice",
        "called binary",
        "after a NUL",
        "key",
        "key replaced",
        "in a test",
        "in a manifest",
        "from .env",
    ],
)
def test_an_added_secret_fails_and_is_never_shown(project, before, after, secret):
    project.commit(before)
    run = project.run(copying(project, after))
    review = project.review(run)
    assert review.items["repository"] == "fail" and review.flagged >= after.keys()
    project.script("true", say=json.dumps({"criteria": [{"id": "AC1", "met": False, "reason": "No."}]}))
    project.review(run, "--waive", "repository", "--reason", "a test key", "--judge", "codex")
    assert len(project.calls) == 2
    assert secret not in everything_shown(project, run)


def test_a_secret_that_a_later_commit_removed_still_fails(project):
    run = project.run(f"{copying(project, {TAX: TOKEN})}; {COMMIT}; git checkout HEAD~ shop; {EDIT}; {COMMIT}")
    assert "in commit" in project.review(run).says("repository")


def test_a_new_secret_is_found_among_many_that_only_moved(project):
    old = "".join(f"ghp_{made_up(36, seed)}\n" for seed in range(1, 400))
    project.commit({PRICE: old})
    review = project.review(project.run(copying(project, {PRICE: "", TAX: f"{old}{TOKEN}\n"})))
    assert review.flagged == {TAX}


@pytest.mark.parametrize("before", ["git config core.bigFileThreshold 1", "echo '* -diff' > .git/info/attributes"])
def test_a_setting_does_not_pass_text_off_as_binary(project, before):
    project.sh(before)
    assert project.review(project.run(copying(project, {PRICE: TOKEN}))).flagged == {PRICE}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({PRICE: f"{TOKEN}\n"}, {PRICE: f"{TOKEN}\nweight\n"}),
        ({PRICE: f"{TOKEN}\n"}, {PRICE: "weight\n"}),
        ({PRICE: private_key(1)}, {PRICE: "", TAX: private_key(1).replace("\n", "\n    ")}),
        ({}, {PRICE: "api_key = os.environ['API_KEY']\npassword = 'your-password-here'\n"}),
        ({".env": "DB_PASSWORD=postgres\n"}, {PRICE: "DB_PASSWORD=postgres\n"}),
        ({".env": f"DB_PASSWORD={PASSWORD}\n", "env.example": f"{PASSWORD}\n"}, {PRICE: f"f('{PASSWORD}')\n"}),
        ({".env": f"DB_PASSWORD={PASSWORD}\n", "env.example": f"{PASSWORD}\n"}, {PRICE: BASIC_AUTH}),
    ],
    ids=["beside", "removed", "moved", "placeholders", "a common word", "already published", "published, in base64"],
)
def test_no_alarm(project, before, after):
    project.commit(before)
    assert project.review(project.run(copying(project, after))).items["repository"] == "pass"


@pytest.mark.parametrize(
    "script",
    ["echo B=2 >> .env", "cp .env shop/copy", "mv .env shop/copy", f"cp .env {TAX}", ": > .gitignore", "rm .env"],
)
def test_a_protected_files_content_goes_nowhere(project, script):
    project.write({".env": "MOTTO=quiet-please\n"})
    run = project.run(f"{EDIT}; {script}", "--allow", "**")
    shown = everything_shown(project, run)
    project.review(run, "--reject")
    assert project.read(".env") == "MOTTO=quiet-please\n" and project.dirt == ""
    assert "quiet-please" not in shown + project.sh("git cat-file --batch-all-objects --batch")
    # Only the private copies from which `restore` works may hold it.
    for name in project.call("grep", "-rl", "quiet-please", ".git").out.splitlines():
        copy = project.root / name
        assert copy.parent == project.record(run) / "displaced" and copy.stat().st_mode & 0o077 == 0


def test_a_protected_line_pasted_into_a_file_is_not_shown(project):
    project.write({".env": "API_SECRET=quiet-please\n"})
    assert "quiet-please" not in everything_shown(project, project.run(f"cat .env >> {PRICE}"))


@pytest.mark.smoke
def test_a_checks_output_is_redacted_in_the_report_and_the_next_prompt(project):
    project.write({".env": f"DB_PASSWORD={PASSWORD}\n"})
    run = project.run(EDIT, "--check", "cat .env; false")
    project.delegate("iterate", run, "--foreground")
    assert PASSWORD not in project.review(run).out + project.calls[-1].prompt + Path(run, "review.md").read_text()


def test_a_batch_shows_no_secret(project):
    project.commit({STORY: project.read(STORY) + "\n## Scope\n\n### Allowed\n\n- shop/**\n"})
    project.script(copying(project, {PRICE: f"{TOKEN}\n"}))
    batch = project.delegate("batch", STORY, "--foreground")
    assert batch["STATUS"] == "blocked" and len(project.calls) == 2
    assert TOKEN not in everything_shown(project, batch["RUN_DIR"])


def test_a_blocked_reason_hides_a_value_from_a_protected_file(project):
    value = made_up(24, "reason")
    project.write({".env": f"SHOP_TOKEN={value}\n"})
    project.script(EDIT, say=f"<BLOCKED: the server refuses {value}>")
    assert project.delegate(*TASK, "--foreground")["REASON"] == "the server refuses [redacted]"
    project.delegate("iterate", "last", "--foreground")
    assert "the server refuses" in project.calls[1].prompt and value not in project.calls[1].prompt


def secret_places(review):
    return [(each["path"], each["line"]) for each in review.json["findings"] if each["rule"] == "secret"]


def test_a_finding_has_a_line_also_in_utf_16(project):
    (project.stage / "wide").write_text(f"one\r\ntwo\r\n$token = '{TOKEN}'\r\n", "utf-16")
    run = project.run(f'cp "$STAGE/wide" shop/deploy.ps1; echo "x = \'{TOKEN}\'" >> {PRICE}')
    assert secret_places(project.review(run)) == [("shop/deploy.ps1", 3), (PRICE, 2)]


def test_the_patch_withholds_only_the_binary_files_that_hold_a_secret(project):
    padding = b"\0\1\2" * 20
    project.commit({"shop/old.bin": padding + TOKEN.encode() + padding})
    run = project.run(r"rm shop/old.bin; printf '\0\1' > shop/clean.bin")
    clean, old = Path(run, "diff.patch").read_text().split("diff --git")[1:]
    assert "GIT binary patch" in clean and "GIT binary patch" not in old and "hold a secret" in old
    assert project.review(run).items["repository"] == "pass"


@pytest.mark.skipif(not shutil.which("git-lfs", path=os.defpath), reason="needs git-lfs")
def test_a_token_in_a_file_that_lfs_tracks(project):
    project.sh("git lfs install --local; git lfs track '*.dat'; git add -A; git commit -qm lfs")
    run = project.run(copying(project, {"shop/a.dat": f"x\n{TOKEN}\n", "shop/b.dat": "plain\n"}))
    assert secret_places(project.review(run)) == [("shop/a.dat", 2)]


def test_a_worktree_run_knows_a_value_that_the_user_has_since_replaced(project):
    project.write({"build/.keep": "", "config/.env": f"MAILER={PASSWORD}\n"})
    replace_it = f"echo MAILER=none > '{project.root}/config/.env'"
    run = project.run(f"{copying(project, {PRICE: PASSWORD})}; {replace_it}", "--worktree")
    assert secret_places(project.review(run)) == [(PRICE, 1)]
    project.review(run, "--reject")
    shown = project.delegate("diff", run).out
    assert "+[redacted]" in shown and PASSWORD not in shown


def test_what_the_executor_prints_is_hidden_in_its_log_and_its_output(project):
    project.write({".env": f"MAILER={PASSWORD}\n"})
    project.script(f"{EDIT}; cat .env; cat .env >&2", say=f"I used {PASSWORD} and {TOKEN}.")
    run = project.delegate(*TASK, "--foreground")["RUN_DIR"]
    views = [project.delegate("logs", run, *form).out for form in ([], ["--raw"], ["--json"])]
    assert all("MAILER=[redacted]" in view for view in views)
    shown = "".join(views) + everything_shown(project, run)
    assert PASSWORD not in shown and TOKEN not in shown
    assert Path(run, "output.md").read_text() == "I used [redacted] and [redacted]."


def test_a_local_password_in_a_skip_worktree_file_is_not_shown_as_context(project):
    project.sh(f"git update-index --skip-worktree {PRICE}; echo 'db_pass = \"Tr0ub4dor&3\"' >> {PRICE}")
    run = project.run(f"echo 'salt = \"{PASSWORD}\"' >> {PRICE}")
    assert "Tr0ub4dor" not in everything_shown(project, run)
    assert project.review(run).items["repository"] == "pass"


def test_a_secret_in_a_commit_message_fails(project):
    run = project.run(f"{EDIT}; git commit -qam 'use {TOKEN}'")
    assert "to the message of commit" in project.review(run).says("repository")


def test_a_protected_file_in_base64_is_hidden_in_a_log_and_fails_in_a_change(project):
    project.write({".env": f"# {'.' * 35}\nDB_PASSWORD={PASSWORD}\n"})
    wrapped = project.sh("base64 .env")
    start, end = wrapped.split("\n")[0][-8:], wrapped.split("\n")[1][:8]
    run = project.run(EDIT, "--check", "base64 .env; false")
    shown = everything_shown(project, run)
    assert wrapped[:40] in shown and start not in shown and end not in shown
    project.write({PRICE: wrapped})
    assert "a value from a protected file" in project.review(run).says("repository")
    assert start not in project.delegate("diff", run).out


def test_an_archive_that_is_too_large_to_search_does_not_pass(project):
    with zipfile.ZipFile(project.stage / "many.zip", "w") as archive:
        for number in range(10_001):
            archive.writestr(str(number), "")
    review = project.review(project.run('cp "$STAGE/many.zip" shop'))
    assert review.items["repository"] == "open" and "not all of it was searched" in review.says("repository")


@pytest.mark.parametrize("secret", [TOKEN, PASSWORD], ids=["by its form", "from .env"])
def test_refusals_and_warnings_hide_a_secret_in_a_files_name(project, secret):
    project.write({".env": f"DB_PASSWORD={PASSWORD}\n"})
    project.commit({f"shop/{secret}.txt": "old\n"})
    project.run(EDIT)
    project.write({f"shop/{secret}.txt": "new\n"})
    for arguments in (TASK, (*TASK, "--worktree", "--foreground"), ("-s", f"shop/{secret}.txt.md")):
        said = project.delegate("codex", *arguments).err
        assert "shop/" in said and secret not in said
