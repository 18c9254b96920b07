"""Reading users' YAML within stated limits."""

from typing import Any

import yaml

from aiox_delegate.model.errors import InputError
from aiox_delegate.system.read_input import MAX_DEPTH, too_deep

MAX_YAML_NODES = 1_000_000


def load_yaml(text: str, source: str, *, typed: bool = True) -> Any:
    """With `typed` off every scalar stays text, so that `1.10` is an id and not a float."""
    try:
        _check_yaml_size(text, source)
        return yaml.load(text, _TypedLoader if typed else yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}", "correct the YAML there") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: not valid YAML: {error}", "correct the YAML") from error


class _TypedLoader(yaml.CSafeLoader):
    def number_or_time(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 would read the time of day `7:30` as 450."""
        return node.value if ":" in node.value else self.construct_yaml_int(node)


_TypedLoader.add_constructor("tag:yaml.org,2002:int", _TypedLoader.number_or_time)


def _check_yaml_size(text: str, source: str) -> None:
    """Counts nodes as if every alias were written out, without building any."""
    nodes = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, yaml.CBaseLoader):
        nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            sizes[event.anchor] = MAX_YAML_NODES  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes - start
        if len(opened) > MAX_DEPTH:
            raise too_deep(source)
        if nodes > MAX_YAML_NODES:
            raise InputError(f"{source} expands to over {MAX_YAML_NODES:,} YAML nodes", "remove the nested aliases")
