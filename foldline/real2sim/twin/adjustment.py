"""The joint fit of cameras, joints, bases and objects: a bundle adjustment with the robot as its target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foldline.real2sim.twin.clips import Picture
from foldline.real2sim.twin.contacts import (
    TableTerm,
    Touch,
    find_touches,
    fingertip_paths,
    untouched_rows,
)
from foldline.real2sim.twin.grippers import fingertip_term, gripper_masks
from foldline.real2sim.twin.matches import MatchTerm
from foldline.real2sim.twin.model import ASPECT, CENTRE, K1, CameraModel, Model, Motion, Placement, View
from foldline.real2sim.twin.mosaic import Grid, Mosaic, Still, mosaic, stills
from foldline.real2sim.twin.outlines import OutlineTerm
from foldline.real2sim.twin.pictures import grown, uncovered
from foldline.real2sim.twin.record import Gripper
from foldline.real2sim.twin.segmentation import Region
from foldline.real2sim.twin.shapes import KnownSize, Rectangle
from foldline.real2sim.twin.silhouettes import ArmOdds, Rasteriser, SilhouetteTerm, arm_odds, hand_odds
from foldline.real2sim.twin.solver import Indices, Term
from foldline.real2sim.twin.tracks import TrackTerm, spread_tracks
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.frames import moved

CORRELATED = 3.0
"""A fit's true error over the one that independent measurements would leave."""

_TRACKS = {True: 500, False: 900}  # For each place of a camera, by whether it is fixed
# Tracks slide along round links and share the errors of the joints' timing, which edges average out.
_TRACKS_BESIDE_EDGES = {True: 0.1, False: 0.3}
_SILHOUETTES = 24  # Frames, for each place
_STIFF = 1.2  # Pixels. Wrist tracks that are further off show an arm that is not where its encoders say.
_LASTING = 1.5  # The arm's errors last for several key frames, so each frame's counts for less.
_LEVER = 0.15  # m from a wrist camera to the joints that give
_ASPECTS = (1.0, 4 / 3, 16 / 9)  # Of the pictures that sensors take. 1 stands for the stored picture's own.


@dataclass(frozen=True, kw_only=True, eq=False)
class Sighting:
    """An episode's object, before it is touched."""

    region: Region
    rectangle: Rectangle
    touched: Floats
    """[N, 2] m: where the hands first come down."""


class Adjustment:
    """Each step adds a kind of evidence, and fits everything that is free to all the evidence so far."""

    def __init__(
        self,
        model: Model,
        motions: Sequence[Motion],
        views: Sequence[View],
        grippers: Mapping[str, Gripper],
        rasteriser: Rasteriser,
        floor: float | None = None,
    ) -> None:
        self.model, self.motions, self.views = model, motions, list(views)
        self.grippers, self.rasteriser = grippers, rasteriser
        self.touches: list[list[Touch]] = find_touches(model, motions, floor)
        self.tracks: dict[View, TrackTerm] = {}
        self.silhouettes: dict[View, SilhouetteTerm] = {}
        self.outlined: set[Placement] = set()
        self.sightings: dict[int, Sighting] = {}
        self.slack_deg: dict[str, float] = {}
        self._table = TableTerm(model, motions, self.touches)
        self.outlines: list[OutlineTerm] = []
        self.matches: list[MatchTerm] = []
        self.towels: dict[int, Indices] = {}
        self.size = KnownSize()
        self.backgrounds: dict[Placement, Picture] = {}
        """Each fixed camera's empty scene, where that is already known. They have their clips' size."""
        self._stills: dict[View, list[Still]] = {}
        self.fingertip_terms: dict[Placement, Term] = {}
        for view in {view.placement: view for view in views if not view.fixed}.values():
            if term := fingertip_term(model, self.sharing(view), grippers.get(view.placement.camera.name)):
                self.fingertip_terms[view.placement] = term
        for view in views:
            allowed = None
            if not view.fixed:
                frames = np.unique(view.clip.frames[:, 0])
                pictures = np.array([view.clip.picture(frame) for frame in frames] or [view.clip.picture(0)])
                hidden = grown(gripper_masks(pictures, grippers.get(view.placement.camera.name)), 4)
                at = view.clip.pixels[:, 0].round().astype(int)
                allowed = ~hidden[frames.searchsorted(view.clip.frames[:, 0]), at[:, 1], at[:, 0]]
            chosen = spread_tracks(view, _TRACKS[view.fixed] // len(self.sharing(view)), allowed)
            if len(chosen):
                self.tracks[view] = TrackTerm(model, view, chosen)

    @property
    def terms(self) -> list[Term]:
        """All the evidence so far."""
        return [
            self._table,
            *self.fingertip_terms.values(),
            *self.tracks.values(),
            *self.silhouettes.values(),
            *self.outlines,
            *self.matches,
        ]

    def sharing(self, view: View) -> list[View]:
        """The views of its camera from the same place."""
        return [other for other in self.views if other.placement is view.placement]

    def drop(self, views: Sequence[View]) -> None:
        """Leave out those of a camera that could not be fitted."""
        for view in views:
            self.views.remove(view)
            self.tracks.pop(view, None)
            self.silhouettes.pop(view, None)
            self.fingertip_terms.pop(view.placement, None)
            self.outlines = [term for term in self.outlines if term.view is not view]
            self.matches = [term for term in self.matches if view not in term.views]

    def solve(self, steps: int, noise: float | None = None) -> None:
        """With the tracks' error taken as `noise` pixels, if that is given."""
        for term in self.tracks.values():
            term.noise = noise or term.noise
            term.associate()
        self.model.parameters.minimise(self.terms, steps, 2e-3)

    def loosen_wrists(self) -> None:
        """Let a wrist camera stray from its joints in each key frame, as far as its tracks show."""
        for camera in {view.placement.camera for view in self.tracks if not view.fixed}:
            own = [view for view in self.tracks if view.placement.camera is camera]
            error = float(np.median(np.concatenate([self.tracks[view].errors() for view in own])))
            if error > _STIFF:
                turn = min(_LASTING * error / self.model.posed(own[0]).focal[1], np.radians(5))
                self.give_slack(camera, float(np.degrees(turn)))

    def give_slack(self, camera: CameraModel, degrees: float) -> None:
        """With that standard deviation."""
        self.slack_deg[camera.name] = degrees
        for view in (view for view in self.views if view.placement.camera is camera):
            deviations = np.radians(degrees) * np.repeat([_LEVER, 1], 3)
            view.slack = self.model.parameters.add(
                np.zeros((len(view.clip.rows), 6)), deviations, view.episode
            )

    def arms_seen(self, view: View, count: int, margin: float) -> ArmOdds:
        posed = self.model.posed(view.rigid)
        if view.fixed:
            return arm_odds(self.rasteriser, posed, count, margin)
        return hand_odds(self.rasteriser, posed, count, self.grippers[view.placement.camera.name])

    def match_silhouettes(self, reach: float) -> None:
        """Seek the arms' edges afresh within `reach` pixels, in the cameras that have been aligned."""
        for view in (view for view in self.views if view.placement in self.outlined):
            count = max(3, _SILHOUETTES // (2 - view.fixed) // len(self.sharing(view)))
            seen = self.arms_seen(view, count, reach + 1)
            self.silhouettes[view] = SilhouetteTerm(
                self.model, view, self.rasteriser, seen, reach * (2 - view.fixed)
            )
            if view in self.tracks:
                self.tracks[view].weight = _TRACKS_BESIDE_EDGES[view.fixed]

    def settle_lenses(self) -> None:
        """Most lenses are ordinary. An intrinsic that may well be its ordinary value is held at that."""
        parameters = self.model.parameters
        for part in (list(range(5)[CENTRE]), [K1], [ASPECT]):
            deviations = CORRELATED * parameters.posterior(self.terms)
            for camera, (width, height) in {v.placement.camera: v.clip.size for v in self.views}.items():
                places = camera.intrinsics[part]
                values, usual = parameters.values[places], np.zeros(len(part))
                if part == [ASPECT]:
                    ratios = np.log([1, *(width / height / ratio for ratio in _ASPECTS[1:])])
                    usual = ratios[[np.argmin(np.abs(ratios - values) - 0.02 * (ratios == 0))]]
                if (deviations[places] > 0).all() and (np.abs(values - usual) < deviations[places]).all():
                    parameters.hold(places, usual)
            parameters.minimise(self.terms, 1)

    def settle(self, places: Indices, gain: float) -> None:
        """Hold these at their priors' means, unless leaving them free takes that share off the cost."""
        parameters = self.model.parameters
        if not parameters.deviation[places].any():
            return
        free, values, deviation = (
            parameters.cost(self.terms),
            parameters.values.copy(),
            parameters.deviation.copy(),
        )
        parameters.hold(places, parameters.mean[places])
        held = parameters.minimise(self.terms, 3)
        if free < (1 - gain) * held:
            parameters.values, parameters.deviation = values, deviation

    def forget_stills(self) -> None:
        """They are masked by the arms as these were drawn, and the fit has moved on."""
        self._stills.clear()

    def untouched(self, episode: int) -> int:
        """How many of its rows pass before the object is touched."""
        return untouched_rows(fingertip_paths(self.model, self.motions[episode]), self.touches[episode])

    def stills(self, view: View) -> list[Still]:
        """Its pictures from before the object is touched."""
        if view not in self._stills:
            posed = self.model.posed(view)
            frames = np.flatnonzero(view.clip.rows < self.untouched(view.episode)).tolist()
            gripper = self.grippers.get(view.placement.camera.name)
            self._stills[view] = stills(self.rasteriser, posed, frames, gripper) if frames else []
        return self._stills[view]

    def seeing(self, episode: int) -> list[View]:
        """The episode's views that have stills."""
        return [view for view in self.views if view.episode == episode and self.stills(view)]

    def mosaic(self, view: View, grid: Grid) -> Mosaic:
        """Of its stills."""
        return mosaic(self.model.posed(view), self.stills(view), grid)

    def empty(self, view: View, grid: Grid) -> Mosaic | None:
        """A fixed camera's, without the object: its background, or else the other episodes' median."""
        if (picture := self.backgrounds.get(view.placement)) is not None:
            still = Still(frame=0, picture=picture, clear=np.ones(picture.shape[:2], bool))
            return mosaic(self.model.posed(view), [still], grid)
        others = [
            self.mosaic(one, grid) for one in self.sharing(view) if one is not view and self.stills(one)
        ]
        if not view.fixed or len(others) < 3:
            return None
        hidden = np.array([one.quality == 0 for one in others])
        picture, counts = uncovered(np.array([one.picture for one in others]), hidden)
        return Mosaic(picture=picture, quality=counts.astype(np.float32))

    def touched(self, episode: int) -> Floats:
        """[N, 2] m: where its hands first come down to the table."""
        return np.reshape(
            [self.fingertips(episode, t.arm, t.row)[:2] for t in self.touches[episode]], (-1, 2)
        )

    def fingertips(self, episode: int, arm: int, row: int) -> Floats:
        """[3] m. A wrist camera's slack corrects the joints, as far as the last of its stills."""
        place = fingertip_paths(self.model, self.motions[episode])[row, arm]
        for view in self.seeing(episode):
            if len(view.slack) and self.model.kinematics.arm_of[view.placement.link] == arm:
                loose, rigid = (self.model.posed(each) for each in (view, view.rigid))
                frame = self.stills(view)[-1].frame
                return moved(loose.camera_in_world[frame], rigid.in_camera(frame, place))
        return np.asarray(place)
