"""Where a batch's tasks stand in a drawing of their dependencies: one column for each wave."""

from collections.abc import Sequence

from msgspec import Struct

from aiox_delegate.model import task_order

BOX_WIDTH, BOX_HEIGHT = 168, 48
_COLUMN, _ROW = BOX_WIDTH + 56, BOX_HEIGHT + 16
_MARGIN = 2


class GraphTask(Struct, frozen=True):
    id: str
    status: str
    needs: Sequence[str] = ()
    note: str = ""


class Box(Struct, frozen=True):
    task: GraphTask
    x: int
    y: int


class Drawing(Struct, frozen=True):
    boxes: list[Box]
    arrows: list[str]  # SVG paths.
    width: int
    height: int


def draw_tasks(tasks: Sequence[GraphTask]) -> Drawing:
    by_id = {task.id: task for task in tasks}
    needs = {task.id: [name for name in task.needs if name in by_id] for task in tasks}
    boxes = _place(by_id, needs)
    arrows = []
    for name, needed in needs.items():
        arrows += [_arrow(boxes[each], boxes[name]) for each in needed]
    width = max(box.x for box in boxes.values()) + BOX_WIDTH + _MARGIN
    height = max(box.y for box in boxes.values()) + _ROW
    return Drawing(list(boxes.values()), arrows, width, height)


def _place(by_id: dict[str, GraphTask], needs: dict[str, list[str]]) -> dict[str, Box]:
    boxes: dict[str, Box] = {}
    for column, wave in enumerate(task_order.waves(needs)):
        # A task stands near the first that it needs, so that few arrows cross.
        wave.sort(key=lambda name: min((boxes[needed].y for needed in needs[name]), default=0))
        for row, name in enumerate(wave):
            boxes[name] = Box(by_id[name], _MARGIN + column * _COLUMN, _MARGIN + row * _ROW)
    return boxes


def _arrow(start: Box, end: Box) -> str:
    """An arrow that passes a column runs in the gap below the boxes of its row."""
    bend = (_COLUMN - BOX_WIDTH) // 2
    x, y = start.x + BOX_WIDTH, start.y + BOX_HEIGHT // 2
    path = f"M{x} {y}"
    if end.x - start.x > _COLUMN:
        gap_y = start.y + (BOX_HEIGHT + _ROW) // 2
        path += f" C{x + bend} {y} {x + bend} {gap_y} {x + 2 * bend} {gap_y}"
        x, y = end.x - 2 * bend, gap_y
        path += f" H{x}"
    end_y = end.y + BOX_HEIGHT // 2
    return f"{path} C{x + bend} {y} {x + bend} {end_y} {end.x} {end_y} m-7 -4 l7 4 l-7 4"
