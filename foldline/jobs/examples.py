"""The example recipes, rigs and task, which come with the package."""

from pathlib import Path

import foldline
from foldline.errors import BadInput
from foldline.storage import atomic


def examples_folder() -> Path:
    """Inside the package once it is built, and beside it in a checkout."""
    package = Path(foldline.__file__).parent
    return package / "examples" if (package / "examples").is_dir() else package.parent / "examples"


def copy_examples(out: Path) -> tuple[list[Path], list[Path]]:
    """Write each example that `out` lacks. Gives those, and the ones that are there with other contents."""
    if out.exists() and not out.is_dir():
        raise BadInput(f"{out}: this is not a folder. Choose another name.")
    source = examples_folder()
    written, differing = [], []
    for path in sorted(source.rglob("*")):
        if path.is_dir() or path.suffix == ".pyc":
            continue
        copy = out / path.relative_to(source)
        if not copy.exists():
            with atomic.new_file(copy) as scratch:
                scratch.write_bytes(path.read_bytes())
            written.append(copy)
        elif not copy.is_file() or copy.read_bytes() != path.read_bytes():
            differing.append(copy)
    return written, differing
