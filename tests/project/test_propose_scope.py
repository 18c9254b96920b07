import pytest

from aiox_delegate.project.propose_scope import companions, default_scope


@pytest.mark.parametrize(
    ("files", "scope"),
    [
        ("src/a.py tests/test_a.py setup.py docs/conf.py scripts/x.py .github/x.js _bmad/a.js", "src/** tests/**"),
        ("package.json app/page.tsx middleware.ts next.config.js public/a.png", "app/** middleware.ts"),
        ("web/package.json web/vite.config.ts web/src/a.ts web/scripts/b.js", "web/src/**"),
        ("apps/a/package.json apps/a/src/a.ts apps/b/go.mod apps/b/b.go", "apps/a/src/** apps/b/*.go"),
        ("tests/data/x/package.json tests/test_a.py", "tests/**"),
        ("README.md", ""),
    ],
)
def test_the_default_scope_is_source_and_tests(files, scope):
    assert default_scope(files.split()) == scope.split()


def test_companions():
    files = ["CHANGELOG.md", "README.md", "docs/news.md", ".changeset/config.json"]
    assert companions(files) == ["CHANGELOG.md", ".changeset/*.md"]
