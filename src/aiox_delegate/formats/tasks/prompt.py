"""Free-form prompts."""

from msgspec.structs import replace

from aiox_delegate.formats.tasks.contract import read_contract
from aiox_delegate.formats.tasks.document import Document
from aiox_delegate.formats.tasks.fields import title_of
from aiox_delegate.model.task import Task


def read(doc: Document) -> Task:
    title = title_of(doc)
    return replace(read_contract(doc, "prompt"), title=title.title if title else "", body="\n".join(doc.lines).strip())
