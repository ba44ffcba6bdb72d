"""Which of a dataset's cameras stands for each of a model's."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from foldline.craft.learning.frames import View
from foldline.datasets import Dataset, Episode, Video
from foldline.datasets.cameras import camera_name, feature_key
from foldline.errors import BadInput, unknown_name
from foldline.reporter import Reporter

_OTHER_SHAPE = 1.2  # A ratio of aspect ratios beyond any that rounding a view's sides gives


def name_cameras(keys: Collection[str], given: Sequence[str]) -> dict[str, str]:
    """For each of a model's camera `keys`, the dataset's key. `given` has `OURS=THEIRS` where they differ."""
    chosen = {key: key for key in keys}
    for text in given:
        ours, _, theirs = (part.strip() for part in text.partition("="))
        if not theirs:
            raise BadInput(f"--camera {text}: write the model's camera, '=' and yours, as in cam_high=top.")
        if feature_key(ours) not in chosen:
            raise BadInput(
                f"--camera {text}: {unknown_name('camera of the model', ours, map(camera_name, keys))}"
            )
        chosen[feature_key(ours)] = feature_key(theirs)
    return chosen


def filmed_episodes(
    source: str, dataset: Dataset, views: Mapping[str, View], given: Sequence[str], reporter: Reporter
) -> Iterator[tuple[Episode, dict[str, Video]]]:
    """Each episode that has the model's cameras, with its videos under the model's keys."""
    cameras, chosen = dataset.schema.cameras, name_cameras(views, given)
    if missing := [key for key in chosen if chosen[key] not in cameras]:
        raise BadInput(
            f"{source}: the model needs {', '.join(camera_name(chosen[key]) for key in missing)}, and the "
            f"cameras here are {', '.join(map(camera_name, cameras)) or '(none)'}. Name yours with "
            f"--camera {camera_name(missing[0])}=NAME, or train a model on the cameras that you have."
        )
    for key, view in views.items():
        camera = cameras[chosen[key]]
        if not 1 / _OTHER_SHAPE < camera.width / camera.height * view.height / view.width < _OTHER_SHAPE:
            reporter.note(
                f"{camera_name(chosen[key])} is {camera.width}x{camera.height}, unlike the model's "
                f"{view.width}x{view.height}, so it is stretched."
            )
    found = False
    for episode in dataset.episodes:
        if lacking := [camera_name(key) for key in chosen.values() if key not in episode.videos]:
            reporter.note(f"Episode {episode.name} is left out: it has no video from {', '.join(lacking)}.")
        else:
            found = True
            yield episode, {ours: episode.videos[theirs] for ours, theirs in chosen.items()}
    if not found:
        raise BadInput(f"{source}: no episode has video from all the model's cameras. Copy the videos again.")
