"""The fitted cameras as a recipe has them: one group for each arrangement that the episodes show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from foldline.datasets import Episode
from foldline.real2sim.twin import model
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.arms import renamed
from foldline.real2sim.twin.backgrounds import background
from foldline.real2sim.twin.cameras import account, as_settings
from foldline.real2sim.twin.clips import Picture
from foldline.real2sim.twin.fit import SetupFit
from foldline.real2sim.twin.pictures import save_picture
from foldline.real2sim.twin.start import Place
from foldline.sim1.cameras import CameraSettings, Placement

_BACKGROUND_EPISODES = 4


@dataclass(frozen=True, kw_only=True)
class FittedCameras:
    """Each is by the camera's name."""

    settings: dict[str, CameraSettings]
    """All of them. One that was not fitted is as it was given."""
    by_episode: list[dict[str, CameraSettings]]
    """As they stood in each of the adjustment's episodes."""
    accounts: dict[str, str]
    """How well each fitted one is known."""
    empties: dict[model.Placement, Picture]
    """The fixed ones' backgrounds."""


def fitted_cameras(
    adjustment: Adjustment,
    fit: SetupFit,
    given: Mapping[str, CameraSettings],
    episodes: Sequence[Episode],
    folder: Path,
) -> FittedCameras:
    """`episodes` are the adjustment's. Backgrounds go in `folder`. The commonest arrangement comes first."""
    rig, placed = adjustment.model.kinematics.rig, dict[Place, CameraSettings]()
    empties = {}

    def on_its_arm(camera: CameraSettings) -> CameraSettings:
        return camera.model_copy(update={"mount": renamed(camera.mount or "", rig, fit)})

    for (name, number), placement in sorted(fit.placements.items()):
        camera = on_its_arm(as_settings(adjustment.model, placement, given[name]))
        if not placement.link:
            views = [view for view in adjustment.views if view.placement is placement][:_BACKGROUND_EPISODES]
            empties[placement] = background(adjustment, views, episodes)
            file = save_picture(
                empties[placement], folder, f"backgrounds/{list(given).index(name)}-{number}.jpg"
            )
            camera = camera.model_copy(update={"background": str(folder / file)})
        placed[name, number] = camera
    first = {name: (name, number) for name, number in reversed(placed)}

    def place(name: str, episode: int) -> Place:
        own = name, fit.places[name][episode] or 0
        return own if own in placed else first[name]

    groups = [tuple(place(name, episode) for name in first) for episode in fit.episodes]
    settings, accounts = {name: on_its_arm(camera) for name, camera in given.items()}, {}
    by_episode = [settings | {own[0]: placed[own] for own in group} for group in groups]
    for name, places in zip(
        first, zip(*(group for group, _ in Counter(groups).most_common()), strict=True), strict=True
    ):
        settings[name], accounts[name] = (
            placed[places[0]],
            account(adjustment, fit.placements[places[0]], fit.deviations),
        )
        if len(set(places)) > 1:
            moved = tuple(
                Placement.model_validate(placed[own].model_dump(include=set(Placement.model_fields)))
                for own in places[1:]
            )
            settings[name] = settings[name].model_copy(update={"moved": moved})
            accounts[name] += f" It was moved, and stood in {len(set(places))} places."
    return FittedCameras(
        empties=empties,
        settings=settings,
        by_episode=by_episode,
        accounts={name: accounts[name] for name in given if name in accounts},
    )
