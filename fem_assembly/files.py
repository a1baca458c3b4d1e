"""Writing a file whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path that takes the place of `path` if the block succeeds."""
    target = path.resolve()  # a symbolic link stays one
    temporary = target.with_name(f".{secrets.token_hex(6)}{path.suffix.lower()}")
    try:
        temporary.touch()
        yield temporary
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
