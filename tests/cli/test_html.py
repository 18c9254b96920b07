from html.parser import HTMLParser
from pathlib import Path

from support.batches import batch, listed, task


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.links = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name == "href"]
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_page_holds_everything_loads_nothing_and_keeps_text_as_text(project):
    script = r"""
    printf '<script>1</script>\r--- x\f\n\351\n-- dashes' >> shop/price.py
    echo x > 'shop/<img src=x>.py'; printf '\0' > shop/blob; rm shop/tax.py; ln -s price.py shop/tax.py
    seq 200000 > shop/long.txt
    """
    run = project.run(script, "--check", "echo '<b>it broke</b>'; false", "--criterion", "<i>Priced</i>")
    page = Page(Path(project.review(run, "--html").json["html"]).read_text())
    assert not page.tags & {"script", "img", "link", "b", "i"} and "src" not in page.attributes
    assert all(link.startswith("#") for link in page.links)
    expected = [
        "<script>1</script>",
        "+-- dashes",
        "shop/<img src=x>.py",
        "<b>it broke</b>",
        "<i>Priced</i>",
        "-tax = 1",
    ]
    expected += ["+price.py", "traceability", "A binary file", "see diff.patch"]
    assert [part for part in expected if part not in page.text] == []


def test_a_batchs_page_has_its_graph_and_each_executors_report(project):
    listed(project, task(project, "a"), task(project, "b", depends_on=["a"]))
    run = batch(project, "--foreground").json["run_dir"]
    page = Page(Path(project.review(run, "--html").json["html"]).read_text())
    assert {"svg", "path"} <= page.tags and "a: Done.\n\nb: Done." in page.text and "+b" in page.text
