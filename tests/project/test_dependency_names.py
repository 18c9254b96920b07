import pytest

from aiox_delegate.project.dependencies import is_manifest, new_dependencies

MAVEN = "<dependency><groupId>org.a</groupId><artifactId>{}</artifactId></dependency>"


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("web/package.json", '{"dependencies": {"a": "1"}}', '{"devDependencies": {"a": "2", "@b/c": "1"}}', ["@b/c"]),
        (
            "pyproject.toml",
            '[project]\ndependencies = ["Py_Yaml>=5"]',
            '[project]\ndependencies = ["py-yaml[c]>=6"]\n[dependency-groups]\ndev = ["b", {include-group = "x"}]',
            ["b"],
        ),
        ("pyproject.toml", "", '[tool.poetry.dependencies]\npython = "3"\nb = "1"', ["b"]),
        ("requirements-dev.txt", "a==1\n", "# c\n-r base.txt\na==2 \\\n  --hash=x\nb ; os_name\n./local\n", ["b"]),
        ("requirements/ci.txt", "", "-e git+https://u:p@a.test/b.git\n", ["git+https://a.test/b.git"]),
        ("Cargo.toml", '[dependencies]\na = "1"', '[target.x.dependencies]\na = "2"\nc = {package = "b"}', ["b"]),
        (
            "go.mod",
            "require a.io/a v1\n",
            "require (\n\ta.io/a v2\n\tb.io/b v1 // c\n)\nexclude c.io/c v1\n",
            ["b.io/b"],
        ),
        (
            "pom.xml",
            f"<p>{MAVEN.format('a')}</p>",
            f'<p xmlns="m">{MAVEN.format("a")}{MAVEN.format("b")}</p>',
            ["org.a:b"],
        ),
        ("build.gradle.kts", "api('a:a:1')", 'api("a:a:2")\ntestImplementation("a:b:1")\n// api("a:c")', ["a:b"]),
        ("package.json", "{}", "{", []),
        ("package.json", "{}", '{"dependencies": 3}', []),
    ],
)
def test_new_dependencies(path, before, after, expected):
    assert is_manifest(path)
    assert new_dependencies(path, before.encode(), after.encode()) == expected
    assert new_dependencies(path, before.encode(), ("\ufeff" + after.replace("\n", "\r\n")).encode()) == expected


def test_absent_and_unknown_files():
    assert new_dependencies("requirements.txt", None, b"a\n") == ["a"]
    assert new_dependencies("requirements.txt", b"a\n", None) == []
    assert not is_manifest("notes.txt")
