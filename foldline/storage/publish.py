"""Writing a folder that is not a run, such as an export, to a path or a URI."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldline.errors import BadInput
from foldline.reporter import Reporter
from foldline.storage import manifest
from foldline.storage.bucket import Bucket
from foldline.storage.layout import UNFINISHED, Files
from foldline.storage.lease import Lease
from foldline.storage.output import CLAIM, are_nothing
from foldline.storage.transfer import Sender, Transfers, cut_off
from foldline.storage.uris import is_uri, local_path, open_uri


@contextmanager
def publishing(place: str | Path, own: str, reporter: Reporter | None = None) -> Iterator[Path]:
    """Yield the path to write at. For a URI it is a new one, which is sent if the block ends without error.

    A URI that holds anything is refused at once, unless it has the file `own` or an unfinished upload, and
    nothing there has been added or changed.
    """
    if not isinstance(place, str) or not is_uri(place):
        yield Path(place).expanduser()
    elif path := local_path(place):
        yield path
    else:
        bucket = Bucket(*open_uri(place), place.strip().partition("?")[0].rstrip("/"))
        top = bucket.top()
        ours = UNFINISHED in top or own in (bucket.files(own.rpartition("/")[0]) if "/" in own else top)
        if bucket.is_file() or not (ours or are_nothing(top)):
            raise BadInput(f"{bucket.name}: this holds something else. Choose a new or empty folder.")
        lease = Lease(bucket, (reporter or Reporter()).note)
        with lease.held(), tempfile.TemporaryDirectory(prefix="foldline-") as scratch, Transfers() as sending:
            _replaceable(bucket, Path(scratch, "before"))
            yield Path(scratch, "out")
            earlier = _replaceable(bucket, Path(scratch, "after"))  # It may have been hours.
            Sender(bucket, lease, sending).put_folder(Path(scratch, "out"), "", earlier)


def _replaceable(bucket: Bucket, copy: Path) -> Files:
    """What is stored, if Foldline wrote all of it. Files that may have been edited are fetched to `copy`."""
    stored = {name: stamp for name, stamp in bucket.files("").items() if not name.startswith(CLAIM)}
    unfinished = set(cut_off(bucket, "", stored)) if UNFINISHED in stored else set()
    names = [name for name in stored if manifest.counts(name) and name not in unfinished]
    if names and manifest.FILE not in stored and not unfinished:
        raise BadInput(
            f"{bucket.name}: this has no {manifest.FILE}, so nothing says whether its files were changed. "
            "Delete it, or choose a new or empty folder."
        )
    if written := stored.get(manifest.FILE):
        bucket.get(manifest.FILE, copy / manifest.FILE)
    known = manifest.read(copy)
    manifest.refuse(bucket.name, [name for name in names if name not in known])
    for name in names:
        if written and stored[name].mtime_ns >= written.mtime_ns:
            bucket.get(name, copy / name)
    manifest.check_folder(copy, bucket.name)
    return {name: stored[name] for name in unfinished.union(names) - {UNFINISHED}}
