"""`craft apply`: from a run or a dataset to a new, restyled dataset."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from foldline.craft import CraftSettings
from foldline.craft.backend import Lesson
from foldline.craft.backends import backend_for, maker_of
from foldline.datasets import Episode, load_episode, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.execution.worker import worker_pool
from foldline.jobs.reporter import Reporter
from foldline.jobs.resolving import learns_from_video
from foldline.jobs.video.apply_folder import Application, ApplyFolder
from foldline.jobs.video.copies import Copies
from foldline.jobs.video.easel import Kit
from foldline.jobs.video.originals import Originals, open_originals
from foldline.jobs.video.restyling_model import check_actions, check_restyling, try_model


def apply(
    source: str,
    out: Path,
    craft: CraftSettings,
    *,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    reporter: Reporter | None = None,
) -> Application:
    """Start or resume restyling `source` into the LeRobot dataset `out`, with the model in `craft.model`.

    Only the first `craft.episodes` are taken. With `craft.keep_plain`, each comes before its copies.
    """
    reporter, folder = reporter or Reporter(), ApplyFolder(out)
    if not craft.restyles:
        raise BadInput(
            "craft.backend is 'none' or craft.episodes is 0, so nothing would be restyled. Set it."
        )
    folder.refuse_to_touch(source, craft.model)
    with worker_pool(workers, address, reporter) as pool:
        inputs = check_restyling(craft, pool, "use --backend small with a --model made for it")
        if learns_from_video(craft):
            raise BadInput(
                f"The {craft.backend} back end has no look to take after. Make a model with `foldline craft "
                f"train REFERENCE --backend {craft.backend} --out MODEL`, and give it with --model."
            )
        originals = open_originals(source, seed)
        check_actions(craft, originals.schema)
        asked = Application.of(craft, seed, inputs | {"source": originals.fingerprint})
        if done := folder.finished(asked):
            reporter.note(f"{out} is finished already.")
            return done
        for note in originals.notes:
            reporter.note(note)
        with folder.held_for(asked):
            model, cameras = Path(craft.model or folder.model), list(originals.schema.cameras)
            if not maker_of(model):
                lesson = Lesson(episodes=(), cameras=cameras, seed=seed)
                backend_for(craft).prepare(lesson, model, lambda done, total: None)
            try_model(craft, model, cameras, pool, reporter)
            indices, copies = originals.indices[: craft.episodes], Copies(folder.episodes, craft.copies)
            with reporter.stage("restyle") as progress:
                copies.make(
                    indices, originals.work, Kit.pack(craft, model, pool.cores), pool, reporter, progress
                )
            tally = copies.tally(indices)
            total = tally.kept + craft.keep_plain * len(indices)
            if not tally.kept:
                raise copies.none_kept(indices)
            with reporter.stage("export") as progress:
                episodes = _in_order(originals, indices, copies, craft.keep_plain)
                write_lerobot(
                    folder.dataset, originals.schema, episodes, lambda done, _: progress(done, total)
                )
            for record in (record for index in indices for record in copies.dropped(index)):
                shutil.copytree(record, folder.dataset / "dropped" / record.name)
            done = asked.model_copy(update={"restyled": tally, "exported": total})
            folder.publish(done)
    return done


def _in_order(originals: Originals, indices: Sequence[int], copies: Copies, plain: bool) -> Iterator[Episode]:
    for index in indices:
        if plain:
            yield originals.plain(index)
        yield from map(load_episode, copies.kept(index))
