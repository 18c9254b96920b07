from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate import providers
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import CustomProvider, Usage
from support.provider_calls import put, request_in

NOWHERE = Path("/nonexistent")


def custom(*command, name="mine", **fields):
    return providers.find(name, {name: CustomProvider(command=command, **fields)})


def argv(*command, **fields):
    return custom(*command).invocation(request_in(NOWHERE, **fields)).argv


@given(st.text(min_size=1) | st.sampled_from(["{workdir}", "a b; $(c)", "\\1"]))
@settings(derandomize=True)
def test_a_value_stays_one_argument(model):
    assert argv("tool", "{model}", "--model={model}", model=model) == ("tool", model, f"--model={model}")


def test_an_option_without_a_value_is_left_out():
    assert argv("tool", "--model={model}", "--image={image}") == ("tool",)


def test_each_image_gets_an_argument():
    assert argv("tool", "-i={image}", images=(Path("/a"), Path("/b"))) == ("tool", "-i=/a", "-i=/b")


def test_other_braces_belong_to_the_command():
    script = "awk '{print}' ${model} {a,b} {}"
    assert argv("sh", "-c", script) == ("sh", "-c", script)


@pytest.mark.parametrize(
    ("command", "fields", "complaint"),
    [
        ((), {}, "names no program"),
        (("tool", "{prompt}"), {}, "unknown placeholder, {prompt}"),
        (("tool", "-m", "{model}"), {}, "needs --model"),
        (("tool",), {"model": "m"}, "cannot take --model"),
        (("tool",), {"images": (Path("/a"),)}, "cannot take --image"),
        (("tool",), {"confines": False}, "nothing confines"),
    ],
)
def test_what_cannot_be_honoured_is_refused(command, fields, complaint):
    with pytest.raises(InputError, match=complaint):
        argv(*command, **fields)


@pytest.mark.parametrize("name", ["codex", "../up", "two words"])
def test_unusable_names(name):
    with pytest.raises(InputError):
        custom("tool", name=name)


def test_writable_folders_lie_outside_the_repository():
    rules = custom("tool", writable=("~/.tool",)).invocation(request_in(NOWHERE)).confinement
    assert NOWHERE / "home/.tool" in rules.writable
    with pytest.raises(InputError, match="in the repository"):
        custom("tool", writable=(".git/hooks",)).invocation(request_in(NOWHERE))


def test_the_message_is_the_output_file_or_else_stdout(tmp_path):
    provider, request = custom("tool", "{output}"), request_in(tmp_path)
    assert provider.transcript().report(request, 0, '{"a": 1}\n', "", Usage()).message == '{"a": 1}'
    put(Path(provider.invocation(request).argv[1]), "\ufeffFrom the file.\r\n")
    report = provider.transcript().report(request, 0, "chatter", "", Usage())
    assert (report.message, report.failure, report.usage) == ("From the file.", None, Usage())
