"""Writing a dataset whose actions are inferred from its video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from foldline.craft.actions import ActionModel, Inferred
from foldline.datasets import Dataset, Episode, open_dataset, writable, write_lerobot
from foldline.datasets.camera_names import camera_name
from foldline.datasets.lerobot.layout import INFO
from foldline.datasets.sources import HDF5_SUFFIXES
from foldline.errors import BadInput
from foldline.jobs.exporting.record import RECORD
from foldline.jobs.networks.camera_matching import filmed_episodes, name_cameras
from foldline.jobs.networks.loose_videos import open_videos
from foldline.jobs.reporter import Reporter


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """What was written."""

    episodes: int
    unfamiliar: int
    """How many of them look unlike anything that the model learned from."""
    states_inferred: bool


def label(
    model: ActionModel,
    source: str,
    out: Path,
    *,
    cameras: Sequence[str] = (),
    task: str = "",
    reporter: Reporter | None = None,
) -> Labelled:
    """`source` is a run, a LeRobot dataset or a folder of videos. `cameras` are `OURS=THEIRS` pairs."""
    card, reporter, folder = model.card, reporter or Reporter(), Path(source).expanduser()
    if out.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(out.resolve()):
        raise BadInput(f"{out}: this overlaps {source}, which is never changed. Choose a folder outside it.")
    if (out / RECORD).exists():
        raise BadInput(f"{out}: this holds a run's dataset or an export. Choose a new or empty folder.")
    dataset = _open(source, list(name_cameras(card.views, cameras).values()))
    own, familiar = dataset.schema, list[bool]()
    schema, repairs = writable(
        replace(
            own,
            robot_type=own.robot_type or card.robot_type,
            state_names=own.state_names or card.state_names,
            action_names=card.action_names,
        )
    )
    for note in (*dataset.warnings, *repairs, *_cautions(model, dataset, task)):
        reporter.note(note)

    def episodes() -> Iterator[Episode]:
        for episode, videos in filmed_episodes(source, dataset, card.views, cameras, reporter):
            if lacking := [camera_name(key) for key in schema.cameras if key not in episode.videos]:
                reporter.note(
                    f"Episode {episode.name} is left out: it has no video from {', '.join(lacking)}."
                )
                continue
            inferred = model.infer(videos, own.fps)
            familiar.append(inferred.familiar)
            yield _with_actions(replace(episode, task=task or episode.task), inferred)

    with reporter.stage("label") as progress:
        write_lerobot(out, schema, episodes(), lambda done, _: progress(done, len(dataset.lengths)))
    return Labelled(
        episodes=len(familiar), unfamiliar=familiar.count(False), states_inferred=not own.state_names
    )


def _open(source: str, cameras: list[str]) -> Dataset:
    folder = Path(source).expanduser()
    # With a dataset just inside it, `open_dataset` says which was probably meant.
    known = (folder / "run.json").exists() or (folder / INFO).exists() or any(folder.glob(f"*/{INFO}"))
    # ACT leaves previews beside its recordings.
    known = known or any(path.suffix.lower() in HDF5_SUFFIXES for path in folder.glob("*"))
    return (
        open_videos(folder, cameras)
        if source.strip() and folder.is_dir() and not known
        else open_dataset(source)
    )


def _cautions(model: ActionModel, dataset: Dataset, task: str) -> Iterator[str]:
    card, own = model.card, dataset.schema
    if round(own.fps) != round(card.fps):
        yield (
            f"The video is {own.fps:.4g} fps, and the model learned at {card.fps:g}. "
            f"Each action is still the target for {1 / card.fps:.3g} s after its frame."
        )
    if own.action_names and own.action_names != card.action_names:
        yield "The actions are written in the model's columns. The dataset's differ: is it another robot?"
    if not own.state_names and not task:
        yield "The episodes have no instruction. Give one with --task."


def _with_actions(episode: Episode, inferred: Inferred) -> Episode:
    side = {**episode.side, "action.deviation": inferred.deviations}
    provenance = {"labelled_from": episode.name, **episode.provenance}
    if episode.action.size and provenance.get("action") != "inferred":
        side["action.recorded"] = episode.action
    state = episode.state
    if not state.size:
        state, provenance["state"] = inferred.states, "inferred"
        side["observation.state.deviation"] = inferred.state_deviations
    provenance |= {"action": "inferred", "familiar": inferred.familiar}
    return replace(episode, state=state, action=inferred.actions, side=side, provenance=provenance)
