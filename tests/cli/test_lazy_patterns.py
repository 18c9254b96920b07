import re

import pytest

from aiox_delegate.cli import lazy_patterns


@pytest.fixture
def run_as():
    def run(module, source):
        names = {"__name__": module, "re": re}
        exec(source, names)
        return names

    return run


def test_a_pattern_of_a_module_works_like_a_compiled_one(run_as):
    pattern = run_as("yaml.reader", "pattern = re.compile('a+', re.IGNORECASE)")["pattern"]
    assert type(pattern) is lazy_patterns.LazyPattern
    assert pattern.findall("Aa b a") == ["Aa", "a"]
    assert re.sub(pattern, "-", "bAab") == "b-b"
    assert pattern.pattern == "a+"


def test_a_function_learns_at_once_that_its_pattern_is_invalid(run_as):
    with pytest.raises(re.error):
        run_as("aiox_delegate.project", "def check(): re.compile('(')\ncheck()")


def test_other_libraries_get_real_patterns(run_as):
    assert type(run_as("pydantic", "pattern = re.compile('a')")["pattern"]) is re.Pattern
