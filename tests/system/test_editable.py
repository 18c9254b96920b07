import pytest

from aiox_delegate.system.python_environments import editable_redirection


@pytest.mark.parametrize(
    ("name", "text", "folder"),
    [
        ("__editable__.shop.pth", "{0}/src\n", "src"),
        ("easy-install.pth", "{0}", ""),
        ("__editable___shop_finder.py", "MAPPING = {{'shop': '{0}/lib/shop'}}\n", "lib"),
        ("_editable_impl_shop.py", "F.map_module('shop', '{0}/src/shop/__init__.py')\n", "src"),
        ("other.pth", "{0}-two/src\n", None),
    ],
)
def test_editable_installs_of_the_checkout_lead_to_the_copy(tmp_path, name, text, folder):
    checkout, copy, site = tmp_path / "the shop", tmp_path / "copy", tmp_path / "venv/lib/python3.12/site-packages"
    site.mkdir(parents=True)
    (site / name).write_text(text.format(checkout))
    found = editable_redirection({"PATH": str(tmp_path / "venv/bin"), "PYTHONPATH": "/theirs"}, checkout, copy)
    assert found == ({} if folder is None else {"PYTHONPATH": f"{copy / folder}:/theirs"})
