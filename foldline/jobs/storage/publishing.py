"""Writing a folder that is not a run, such as an export, to a path or a URI."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldline.datasets.uris import is_uri, local_path, open_uri
from foldline.errors import BadInput
from foldline.jobs.reporter import Reporter
from foldline.jobs.runs.claiming import are_nothing
from foldline.jobs.storage.bucket import Bucket
from foldline.jobs.storage.lease import Lease
from foldline.jobs.storage.pieces import UNFINISHED
from foldline.jobs.storage.sending import Sender
from foldline.jobs.storage.transfers import Transfers


@contextmanager
def publishing(place: str | Path, own: str, reporter: Reporter | None = None) -> Iterator[Path]:
    """Yield the path to write at. For a URI it is a new one, which is sent if the block ends without error.

    A URI that holds anything is refused at once, unless it has the file `own` or an unfinished upload.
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
            yield Path(scratch, "out")
            Sender(bucket, lease, sending).put_folder(Path(scratch, "out"), "")
