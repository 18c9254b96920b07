"""One reader of tests for each language."""

from aiox_delegate.verdict.syntax.languages import c_sharp, go, java, javascript, kotlin, python, ruby, rust
from aiox_delegate.verdict.syntax.outline import Language

LANGUAGES: dict[str, Language] = {
    "c_sharp": c_sharp,
    "go": go,
    "java": java,
    "javascript": javascript,
    "kotlin": kotlin,
    "python": python,
    "ruby": ruby,
    "rust": rust,
}
