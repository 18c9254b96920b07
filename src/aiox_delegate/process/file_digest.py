"""A file's content and permissions as one short text."""

import hashlib
import stat
from pathlib import Path


def digest(path: Path) -> str:
    """Of content and permissions, through links. Empty if there is no such file."""
    try:
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            return ""
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()}-{stat.S_IMODE(mode):o}"
    except OSError:
        return ""
