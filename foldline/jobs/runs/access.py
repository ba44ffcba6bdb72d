"""Finding a run by its path or URI, reopening its job, and what is refused before it is held."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath, PurePosixPath

from foldline.datasets import open_dataset
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import load_attempt
from foldline.jobs.runs.plan import Plan
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.sim1.backgrounds import read_backgrounds
from foldline.sim1.render.photos import read_photo_set
from foldline.sim1.tabletop import MeshRecord
from foldline.storage.uris import is_uri, local_path, open_uri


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
    from foldline.storage.bucket import Bucket
    from foldline.storage.mirror import Mirror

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


def job_of(run: Run) -> Job:
    """Enough of the run's job to film its attempts and put their motion in its dataset's columns.

    It cannot simulate, since demonstrations and a user's mesh or task file are not read. A run that stopped
    short has no dataset, and will do if its recipe alone gives the dataset's form.
    """
    recipe = run.recipe()
    if run.dataset.exists() or recipe.reference.path:
        schema = open_dataset(run.folder, videos=False).schema
        photo_set, backgrounds = read_photo_set(recipe.look)[0], read_backgrounds(recipe.cameras)
        return Job(recipe=recipe, schema=schema, photo_set=photo_set, backgrounds=backgrounds)
    return resolve(recipe, None, learn=False)[0]


def refuse_to_write_in_inputs(recipe: Recipe, run: Run) -> None:
    """Inputs are never modified, and a run's own files are no input."""
    for source in filter(None, (recipe.reference.path, recipe.motion.demos.path)):
        own, other = _place(run.name), _place(source)
        if own.is_relative_to(other) or other.is_relative_to(own):
            raise BadInput(
                f"{run.name}: a run and its reference, {source}, cannot lie in one another. "
                "Choose another folder."
            )


def _first_plan(run: Run) -> Plan | None:
    first = run.attempt(0)
    run.store.fetch([first.relative_to(run.folder).as_posix()])
    begun = (first / "attempt.json").is_file() and run.exists() and run.record()
    return load_attempt(first).plan if begun else None


def mesh_as_first_read(run: Run) -> MeshRecord | None:
    """A garment that 0.1.0 read. Its file would now be flattened, and give another mesh."""
    plan = _first_plan(run)
    return plan.tabletop.own_mesh if plan and plan.physics == 1 and plan.tabletop.shape != "towel" else None


def refuse_other_mesh(job: Job, run: Run) -> None:
    """A mesh file may move, so it is known by what the first attempt's plan has of it."""
    if (plan := _first_plan(run)) and plan.tabletop.own_mesh != job.own_mesh:
        raise BadInput(f"{run.name}: this run was started with another cloth.mesh. Choose a new folder.")


def _place(name: str) -> PurePath:
    if not is_uri(name):
        return Path(name).resolve()
    return local_path(name) or PurePosixPath(name.partition("?")[0])
