"""The job that an earlier run carried out, for filming its attempts again."""

from foldline.datasets import open_dataset
from foldline.jobs.job import Job
from foldline.jobs.resolving import resolve
from foldline.jobs.runs.run import Run
from foldline.sim1.render.photo_files import read_album


def job_of(run: Run) -> Job:
    """Enough of the run's job to film its attempts and put their motion in its dataset's columns.

    It cannot simulate, since demonstrations and a user's mesh or task file are not read. A run that stopped
    short has no dataset, and will do if its recipe alone gives the dataset's form.
    """
    recipe = run.recipe()
    if run.dataset.exists() or recipe.reference.path:
        schema = open_dataset(run.folder, videos=False).schema
        return Job(recipe=recipe, schema=schema, album=read_album(recipe.look)[0])
    return resolve(recipe, None, learn=False)[0]
