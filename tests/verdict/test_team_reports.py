"""SARIF, annotations, the pull request's body and the page, from a review whose every text is hostile."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from msgspec.structs import replace

from aiox_delegate.model.review import Change, CriterionResult, Finding, Item, NamedTest, Review
from aiox_delegate.model.run import Run
from aiox_delegate.verdict.reports import for_tools, html_report, markdown_report
from aiox_delegate.verdict.reports.task_graph import GraphTask

HOSTILE = "<img src=x> [a](http://b.io) `c` | **d** {0} @all closes #1 100%\n::error::e\r\n# f"
PATH = "src/a b,c:<d>#.py"
RUN = Run(
    name="run",
    slug="run",
    created_ns=0,
    provider="codex",
    run_dir=Path("/home/someone/run"),
    checkout=Path(),
    root=Path(),
    workdir=Path(),
)
REVIEW = Review(
    verdict="fail",
    run="run",
    trees={},
    changes=(Change(PATH, "added", 3, 0),),
    checklist=(Item("scope", "fail", HOSTILE), Item("checks", "fail", "no finding explains this")),
    criteria=(
        CriterionResult("AC1", HOSTILE, "pass", HOSTILE, "command", (NamedTest(HOSTILE, proven=True),)),
        CriterionResult("AC2", "b", "pass", "", "judge"),
        CriterionResult("AC3", "c", "pass", "", "attestation"),
    ),
    checks=(),
    findings=(
        Finding("scope", PATH, HOSTILE, rule="outside-scope", line=2, id="F1"),
        Finding("tests", PATH, "doubted", "open", rule="unexecuted", line=3, doubt=True, id="F2"),
        Finding("tests", None, "let pass", "waived", rule="deleted-test", id="F3", by="waiver"),
    ),
    notes=("- " + HOSTILE,),
    executor_report=f"```\n{HOSTILE}",
    unexecuted={PATH: (3,)},
)
PATCH = [(PATH, 'diff --git a b\n--- a\n+++ b\n@@ -0,0 +1,3 @@\n+def f():\n+    x = """<b>\n+    </b>"""\n')]


def test_sarif():
    [run] = json.loads(for_tools.sarif(REVIEW, "story.md"))["runs"]
    bare, failure, doubt, waived = run["results"]
    assert [each["level"] for each in run["results"]] == ["error", "error", "warning", "note"]
    assert {each["ruleId"] for each in run["results"]} == {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    place = failure["locations"][0]["physicalLocation"]
    assert re.fullmatch(r"[\w/%.]+", place["artifactLocation"]["uri"])
    assert (unquote(place["artifactLocation"]["uri"]), place["region"]["startLine"]) == (PATH, 2)
    assert r"\[a\](http" in failure["message"]["text"] and "{{0}}" in failure["message"]["text"]
    assert bare["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "story.md"
    assert "suppressions" in waived and "suppressions" not in doubt


def test_each_annotation_is_one_command():
    bare, failure, doubt = for_tools.annotations(REVIEW)
    assert bare.startswith("::error title=") and doubt.startswith("::warning ")
    properties, message = failure.removeprefix("::error ").split("::", 1)
    assert properties.startswith("file=src/a b%2Cc%3A<d>#.py,line=2,title=F1")
    assert len(failure.splitlines()) == 1 and "100%25%0A::error::e" in message


def test_a_flood_of_failures_fits_githubs_ten_annotations_and_hides_no_doubt():
    failure, doubt, _ = REVIEW.findings
    commands = for_tools.annotations(replace(REVIEW, checklist=(), findings=(*[failure] * 60, *[doubt] * 10)))
    assert [command.split()[0] for command in commands] == ["::error"] * 10 + ["::warning"] * 10
    assert commands[9].endswith("51 more") and "doubted" in commands[-1]


def test_the_pull_requests_body_keeps_text_as_text():
    body = markdown_report.pull_request_body(RUN, REVIEW, None)
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(body)
    assert not set(re.findall(r"<(\w+)", html)) & {"img", "a", "h1"} and "<strong>d<" not in html
    outside_code = re.sub(r"(?s)<pre>.*</pre>", "", html)
    assert "<code>" not in outside_code and not re.search(r"@all|#1|://", outside_code)
    assert html.count("<ul>") == 1 and "/home/someone" not in body
    assert re.findall(r"\| (\w+) \| AC\d", body) == ["proven", "judged", "attested"]


def test_the_body_of_a_huge_review_fits_a_pull_request():
    findings = tuple(Finding("scope", "<" * 900, "<" * 900, id=f"F{number}") for number in range(3000))
    body = markdown_report.pull_request_body(RUN, replace(REVIEW, findings=findings), None)
    assert len(body) < 65_536 and "more are left out" in body and "### Checklist" in body


def test_the_page_marks_lines_and_draws_the_graph():
    tasks = [GraphTask("<a>", "integrated"), GraphTask("b", "blocked", ["<a>", "finished earlier"], HOSTILE)]
    page = html_report.render(RUN, REVIEW, "next", PATCH, tasks=tasks)
    first, second, finding, third, doubt = page.split("<tr")[2:]
    assert '<span class="k">def</span>' in first and '<span class="s">&#34;&#34;&#34;&lt;b&gt;' in second
    assert 'id="F1"' in finding and "unexecuted" in third and '<span class="s">' in third and 'id="F2"' in doubt
    assert page.count("<path ") == 1 and page.count("<rect ") == 2 and "<img" not in page and "<a>" not in page
    assert all(f'class="tag {word}"' in page for word in ("proven", "judged", "attested", "doubt"))
