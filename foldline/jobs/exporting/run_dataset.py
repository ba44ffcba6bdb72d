"""`RUN/dataset`: every synthetic episode once, in the reference's form. Exports are made from it."""

import operator
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldline.datasets import Episode, Schema, form_of
from foldline.datasets.lerobot.features import plain_form
from foldline.datasets.video.decoding import as_file
from foldline.jobs.exporting.builder import Lineage, building_dataset, reweigh
from foldline.jobs.exporting.card import write_card
from foldline.jobs.exporting.record import load_record
from foldline.jobs.exporting.report import read_verdict, read_weights
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.reference import Reference
from foldline.settings import Progress
from foldline.storage import manifest

# [episodes, cameras, 3, 256] counts, which save an export from decoding every frame for its statistics.
_COLOURS, _COUNT = "meta/colours.bin", np.dtype("<i8")


def write_run_dataset(
    out: Path,
    job: Job,
    episodes: Iterable[Episode],
    reference: Reference | None,
    progress: Progress | None = None,
) -> None:
    """Replace the run's dataset. Each episode is done with before the next is asked for."""
    like = reference.dataset if reference else None
    form = form_of(job.schema, like).joinable_to(like) if like else plain_form(job.schema)
    total = operator.length_hint(episodes)
    with manifest.new_folder(out) as root:
        with (
            building_dataset(root, form, "v3.0", job.recipe, out) as dataset,
            (root / _COLOURS).open("wb") as file,
        ):
            for done, episode in enumerate(episodes, 1):
                colours = dataset.add(episode).colours
                file.write(np.array([colours[key] for key in sorted(colours)], _COUNT).tobytes())
                if progress:
                    progress(done, max(total, done))
        record = dataset.record(Lineage.of(reference))
        record.save(root)
        write_card(root, record, job.recipe, None)


def complete_card(dataset: Path, report: Path, recipe: Recipe) -> None:
    """Put the report's verdict in the dataset's card, and its weights in the sampler's table."""
    if record := load_record(dataset):
        weights = read_weights(report, record.episodes)
        with manifest.new_files(dataset) as scratch:
            reweigh(dataset, scratch, [1.0] * record.episodes if weights is None else weights.tolist())
            write_card(scratch, record, recipe, read_verdict(report))


def with_colours(dataset: Path, schema: Schema, index: int, episode: Episode) -> Episode:
    """Episode `index` of the run's dataset, with its videos' colour counts if they were kept."""
    path, shape = dataset / _COLOURS, (len(schema.cameras), 3, 256)
    size = int(np.prod(shape))
    if not path.is_file() or path.stat().st_size < (index + 1) * size * _COUNT.itemsize:
        return episode
    counts = np.fromfile(path, _COUNT, size, offset=index * size * _COUNT.itemsize).reshape(shape)
    videos = dict(episode.videos)
    for key, colours in zip(sorted(schema.cameras), counts, strict=True):
        if key in videos and (file := as_file(videos[key])):
            videos[key] = replace(file, colours=colours)
    return replace(episode, videos=videos)
