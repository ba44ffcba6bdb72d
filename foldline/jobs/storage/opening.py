"""Finding a run by its path or URI."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from foldline.datasets.uris import is_uri, local_path, open_uri
from foldline.errors import BadInput
from foldline.jobs.reporter import Reporter
from foldline.jobs.runs.run import Run


def run_at(place: str | Path, reporter: Reporter | None = None) -> Run:
    """The run that is, or is to be, in a folder or at a URI. Nothing is read yet."""
    if not str(place).strip():
        raise BadInput("The run's path is empty. Give a folder, or a URI such as s3://BUCKET/FOLDER.")
    if isinstance(place, Path) and re.match(r"(s3|gs|gcs|abfss?|hdfs|file):/", str(place)):
        # A `Path` keeps only one of a URI's slashes.
        place = str(place).replace(":/", ":///" if str(place).startswith("file") else "://", 1)
    if not isinstance(place, str) or not is_uri(place):
        return Run(Path(place).expanduser())
    if path := local_path(place):
        return Run(path)
    from foldline.jobs.storage.bucket import Bucket
    from foldline.jobs.storage.mirror import Mirror

    filesystem, root = open_uri(place)
    name = place.strip().partition("?")[0].rstrip("/")  # Its options may hold a token.
    folder = _working_copy(name, place.partition("?")[2])
    return Run(folder, Mirror(Bucket(filesystem, root, name), folder, (reporter or Reporter()).note))


def open_run(source: str | Path, parts: Iterable[str] | None = None) -> Run | None:
    """The run that `source` is, or whose `dataset` it is. None if it is anything else.

    From a URI, the run's top-level files and the folders named in `parts`, or else all of them, are brought
    into `Run.folder`. Only what has changed since the last time is fetched.
    """
    if not str(source).strip():
        return None
    if isinstance(source, str) and is_uri(source):
        base, mark, options = source.strip().partition("?")
        run = run_at(base.rstrip("/").removesuffix("/dataset") + mark + options)
        run.store.fetch(parts)
    else:
        folder = Path(source).expanduser().resolve()
        run = Run(folder.parent if folder.name == "dataset" and not Run(folder).exists() else folder)
    return run if run.exists() else None


def _working_copy(name: str, options: str) -> Path:
    setting = os.environ.get
    cache = setting("FOLDLINE_CACHE") or Path(setting("XDG_CACHE_HOME") or Path.home() / ".cache", "foldline")
    server = setting("AWS_ENDPOINT_URL_S3") or setting("AWS_ENDPOINT_URL")
    digest = hashlib.sha256(repr((name, options, server)).encode()).hexdigest()[:12]
    label = re.sub(r"[^\w-]", "_", name.rpartition("/")[2])[:40]
    return Path(cache, "runs", f"{label}-{digest}").expanduser().absolute()
