"""Arguments that several commands share, with their shell completion."""

from pathlib import Path

import click

from aiox_delegate.model.errors import AioxError
from aiox_delegate.store.records import Record, Store, find


def complete_run(ctx: click.Context, param: click.Parameter | None, incomplete: str) -> list[str]:
    names = Store.near(Path.cwd()).names()[:200]
    slugs = dict.fromkeys(name.split("-", 2)[-1] for name in names)
    return [name for name in ("last", *slugs, *names) if name.startswith(incomplete)]


def complete_provider(ctx: click.Context, param: click.Parameter | None, incomplete: str) -> list[str]:
    from aiox_delegate import providers
    from aiox_delegate.project import load_config

    try:
        custom = load_config.load(Path.cwd(), None).config.providers
    except AioxError:
        custom = {}
    return [name for name in (*providers.BUILT_IN, *custom) if name.startswith(incomplete)]


def to_record(ctx: click.Context, param: click.Parameter, reference: str | None) -> Record | None:
    return None if reference is None or ctx.resilient_parsing else find(reference, Path.cwd())


run_argument = click.argument("record", metavar="RUN", callback=to_record, shell_complete=complete_run)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
