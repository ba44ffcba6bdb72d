"""The folder that an export goes to. It appears whole, and replaces only an untouched export of that run."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from foldline.errors import BadInput
from foldline.jobs.runs.run import RunRecord
from foldline.storage import atomic, manifest
from foldline.storage.files import read_record
from foldline.storage.output import locked

FORMAT_VERSION = 1
SEAL = "meta/foldline-export.json"
_CHOOSE = "Choose a new or empty folder."
_IGNORED = {*atomic.CLUTTER, "__pycache__", Path(SEAL).name, manifest.FILE}


class _ExportMarker(BaseModel):
    format_version: int = FORMAT_VERSION
    run: str
    """The run's `RunRecord.identity`."""
    files: str
    """A hash of every other file's name and size."""


@contextmanager
def destination(out: Path, record: RunRecord, inputs: Sequence[Path]) -> Iterator[Path]:
    """Yield an empty folder, which becomes `out` if the block ends without error. `inputs` are left alone."""
    target, run = out.resolve(), record.identity
    for source in inputs:
        if target.is_relative_to(source.resolve()) or source.resolve().is_relative_to(target):
            raise BadInput(
                f"{out}: writing here would change {source}, which is read. Choose another folder."
            )
    _refuse_other_contents(out, run)
    if os.path.ismount(target):
        raise BadInput(f"{out}: a mount point cannot be replaced in one step. Choose a folder inside it.")
    # With a fixed name, a rerun clears what a killed export left, and a second export finds the lock.
    work = target.with_name(f"{atomic.MARK}export-{target.name}")
    new, previous = work / "new", work / "previous"
    with locked(work, out):
        try:
            for leftover in (new, previous):
                shutil.rmtree(leftover, ignore_errors=True)
            new.mkdir()
            yield new
            atomic.write_text(
                new / SEAL, _ExportMarker(run=run, files=_listing(new)).model_dump_json(indent=2) + "\n"
            )
            manifest.record(new)
            _refuse_other_contents(out, run)  # It may have been hours.
            manifest.release(out)
            if target.exists():
                target.rename(previous)
            new.rename(target)
        finally:
            if previous.exists() and not target.exists():
                previous.rename(target)
            shutil.rmtree(work, ignore_errors=True)


def _refuse_other_contents(out: Path, run: str) -> None:
    if not out.exists() or (out.is_dir() and all(path.name in atomic.CLUTTER for path in out.iterdir())):
        return
    if not (out / SEAL).is_file():
        raise BadInput(f"{out}: this holds something other than an export. {_CHOOSE}")
    seal = read_record(_ExportMarker, out / SEAL, "export", FORMAT_VERSION, _CHOOSE)
    if seal.run != run:
        raise BadInput(f"{out}: this holds an export of another run. {_CHOOSE}")
    if (out / manifest.FILE).exists():
        manifest.check_folder(out)
    elif seal.files != _listing(out):
        raise BadInput(f"{out}: files here were added, changed or removed since it was exported. {_CHOOSE}")


def _listing(root: Path) -> str:
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(set(folders) - _IGNORED)
        links = [name for name in folders if Path(folder, name).is_symlink()]
        for path in (Path(folder, name) for name in sorted({*files, *links} - _IGNORED)):
            digest.update(repr((path.relative_to(root).as_posix(), path.lstat().st_size)).encode())
    return digest.hexdigest()
