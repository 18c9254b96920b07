import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.tasks.json_file import rewrite_json

values = st.recursive(
    st.none() | st.integers() | st.text(' ,:"\\{]é', max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", '"é']), inner),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(values, values, st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_the_text_holds_the_new_data(old, new, indent, escaped):
    text = json.dumps({"kept": old, "changed": old}, indent=indent, ensure_ascii=escaped)
    assert rewrite_json(text, {"kept": old, "changed": old}) == text
    wanted = {"kept": old, "changed": new, "added": new}
    assert json.loads(rewrite_json(text, wanted)) == wanted


@pytest.mark.parametrize("indent", [None, 0, 4, "\t"])
def test_new_values_follow_the_layout(indent):
    def saved(data):
        return "\ufeff" + json.dumps(data, indent=indent, ensure_ascii=False).replace("\n", "\r\n") + "\r\n"

    new = {"z": "é", "list": [{"a": 1}, {"b": [2]}], "empty": [3], "more": {"c": "ü"}}
    assert rewrite_json(saved({"z": "é", "list": [{"a": 1}], "empty": []}), new) == saved(new)


def test_untouched_values_keep_their_characters():
    text = '{\n  "n": 1.50,\n  "s": "\\u00e9\\/",\n\n  "kinds": ["a", "b"],\n  "stage": "x"\n}'
    data = json.loads(text) | {"kinds": ["a", "b", "c"], "stage": "ü"}
    assert rewrite_json(text, data) == text.replace('"b"', '"b", "c"').replace('"x"', '"\\u00fc"')


def test_a_repeated_key_changes_where_it_counts():
    assert rewrite_json('{"a": 1, "a": 2}', {"a": 3}) == '{"a": 1, "a": 3}'
