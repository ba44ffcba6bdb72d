"""The joint fit of cameras, joints, bases and objects: a bundle adjustment with the robot as its target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.real2sim.twin.alignment import align_camera, cover
from foldline.real2sim.twin.contacts import (
    TableTerm,
    Touch,
    find_touches,
    fingertip_paths,
    untouched_rows,
)
from foldline.real2sim.twin.grippers import fingertip_term, gripper_masks
from foldline.real2sim.twin.model import ASPECT, CENTRE, K1, CameraModel, Model, Motion, Placement, View
from foldline.real2sim.twin.mosaic import Grid, Mosaic, Still, mosaic, stills
from foldline.real2sim.twin.outlines import OutlineTerm
from foldline.real2sim.twin.pictures import grown
from foldline.real2sim.twin.record import Gripper
from foldline.real2sim.twin.registration import MatchTerm, Similarity, register
from foldline.real2sim.twin.search import usual_wrist
from foldline.real2sim.twin.segmentation import CELL, SIDE, Region, find_region
from foldline.real2sim.twin.shapes import Rectangle, fit_rectangle, is_rope, is_towel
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
_STOCK_FINGERS, _SIMILAR_FINGERS = 0.75, 0.5  # Overlaps of the drawn fingers with those in a wrist's video
_CLEARLY = 0.02  # The share by which another zero must cover the arms better
_CHANGED, _LEAST_CHANGED = (
    25,
    0.12,
)  # Levels, and the share of an object that differs by them once it is handled
_THICKNESS = 0.005  # m: a standard deviation. A towel that is already folded is several times that.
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
        self._outlines: list[OutlineTerm] = []
        self._matches: list[MatchTerm] = []
        self._towels: dict[int, Indices] = {}
        self._stills: dict[View, list[Still]] = {}
        self._fingertips: dict[Placement, Term] = {}
        for view in {view.placement: view for view in views if not view.fixed}.values():
            if term := fingertip_term(model, self.sharing(view), grippers.get(view.placement.camera.name)):
                self._fingertips[view.placement] = term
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
            *self._fingertips.values(),
            *self.tracks.values(),
            *self.silhouettes.values(),
            *self._outlines,
            *self._matches,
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
            self._fingertips.pop(view.placement, None)
            self._outlines = [term for term in self._outlines if term.view is not view]
            self._matches = [term for term in self._matches if view not in term.views]

    def solve(self, steps: int, noise: float | None = None) -> None:
        """With the tracks' error taken as `noise` pixels, if that is given."""
        for term in self.tracks.values():
            term.noise = noise or term.noise
            term.associate()
        self.model.parameters.minimise(self.terms, steps, 2e-3)

    def loosen_wrists(self) -> None:
        """Let a wrist camera stray from its joints in each key frame, as far as its tracks show that it does."""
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

    def _arms_seen(self, view: View, count: int, margin: float) -> ArmOdds:
        posed = self.model.posed(view)
        if view.fixed:
            return arm_odds(self.rasteriser, posed, count, margin)
        return hand_odds(self.rasteriser, posed, count, self.grippers[view.placement.camera.name])

    def align(self, placement: Placement) -> None:
        """Move a fixed camera until the drawn arms cover the real ones."""
        for margin in (10, 5) if self.model.parameters.deviation[placement.pose].any() else ():
            if self._align(placement, margin) < 0.1:
                break
        self.outlined.add(placement)

    def align_wrist(self, placement: Placement) -> None:
        """Likewise for its own fingers, unless they are nothing like the model's.

        Tracks say little of where on the hand a camera is, so it is tried from where the search had it too.
        """
        parameters, tried = self.model.parameters, []
        if placement.camera.name not in self.grippers or not parameters.deviation[placement.pose].any():
            return
        before, views = (
            parameters.values.copy(),
            [view for view in self.views if view.placement is placement][:3],
        )
        for start in (before, parameters.mean):
            parameters.values = before.copy()
            parameters.values[placement.pose[:3]] = start[placement.pose[:3]]
            self._align(placement, 0)
            tried.append(
                (float(np.mean([self._arms_seen(view, 4, 0).agreement for view in views])), parameters.values)
            )
            if tried[-1][0] > _STOCK_FINGERS:
                break
        agreement, values = max(tried, key=lambda pair: pair[0])
        # Of fingers that are only roughly the model's, the tips are the better guide.
        if agreement > (_STOCK_FINGERS if placement in self._fingertips else _SIMILAR_FINGERS):
            parameters.values = values
            self.outlined.add(placement)
        else:
            parameters.values = before

    def _align(self, placement: Placement, margin: float) -> float:
        views = [view for view in self.views if view.placement is placement][:3]
        seen = [(self.model.posed(view), self._arms_seen(view, 6 // len(views), margin)) for view in views]
        return align_camera(self.model, self.rasteriser, seen)

    def find_roll(self, arm: int) -> None:
        """Try the last joint's zero all the way round, against the hand's outline in the fixed cameras."""
        model, parameters, rig = self.model, self.model.parameters, self.model.kinematics.rig
        roll = rig.grippers[arm] - 1
        seen = [
            (view, self._arms_seen(view, 5, 12)) for view in [view for view in self.views if view.fixed][:4]
        ]
        before, turns, covers = parameters.values[model.offsets[roll]], np.radians(np.arange(0, 360, 30)), []
        for turn in turns:
            parameters.values[model.offsets[roll]] = before + turn
            covers.append(cover(model, self.rasteriser, seen))
        parameters.values[model.offsets[roll]] = before
        if max(covers) > covers[0] + _CLEARLY * abs(covers[0]):
            self._turn_hand(arm, float(turns[np.argmax(covers)]))

    def square_up_hand(self, placement: Placement) -> None:
        """Take the last joint's zero as that at which a wrist camera is level with the fingers, as on the rig."""
        model, arm = self.model, int(self.model.kinematics.arm_of[placement.link])
        roll = model.kinematics.rig.grippers[arm] - 1
        axis, usual = (
            model.kinematics.rig.model.joint(model.kinematics.rig.joints[roll]).axis,
            usual_wrist(model.kinematics, model.guess, arm),
        )
        across = [
            np.cross(axis, pose[:3, 0]) for pose in (usual.pose, placement.in_link(model.parameters.values))
        ]
        turn = np.arctan2(axis @ np.cross(*across), across[0] @ across[1])
        self._turn_hand(arm, float((turn + np.pi / 4) % (np.pi / 2) - np.pi / 4))
        model.parameters.mean[placement.pose[3:]] = model.parameters.values[placement.pose[3:]]

    def _turn_hand(self, arm: int, turn: float) -> None:
        """Move the last joint's zero by `turn` rad. A camera on that hand stays where its tracks put it."""
        model, parameters, rig = self.model, self.model.parameters, self.model.kinematics.rig
        roll = rig.grippers[arm] - 1
        parameters.mean[model.offsets[roll]] = parameters.values[model.offsets[roll]] = (
            parameters.values[model.offsets[roll]] + turn
        )
        joint = rig.model.joint(rig.joints[roll])
        back = Rotation.from_rotvec(-turn * joint.axis).as_matrix()
        for placement in {
            view.placement for view in self.views if model.kinematics.arm_of[view.placement.link] == arm
        }:
            placement.turn = back @ placement.turn
            for values in (parameters.values, parameters.mean):
                values[placement.pose[:3]] = joint.pos + back @ (values[placement.pose[:3]] - joint.pos)

    def match_silhouettes(self, reach: float) -> None:
        """Seek the arms' edges afresh within `reach` pixels, in the cameras that have been aligned."""
        for view in (view for view in self.views if view.placement in self.outlined):
            count = max(3, _SILHOUETTES // (2 - view.fixed) // len(self.sharing(view)))
            seen = self._arms_seen(view, count, reach + 1)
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
                loose, rigid = (
                    self.model.posed(each) for each in (view, replace(view, slack=view.slack[:0]))
                )
                frame = self.stills(view)[-1].frame
                return moved(loose.camera_in_world[frame], rigid.in_camera(frame, place))
        return np.asarray(place)

    def _wrist_pairs(self) -> dict[int, list[View]]:
        pairs = {}
        for episode in range(len(self.motions)):
            by_arm = {
                self.model.kinematics.arm_of[v.placement.link]: v for v in self.seeing(episode) if not v.fixed
            }
            if len(by_arm) == 2 and self.touches[episode]:
                pairs[episode] = [by_arm[0], by_arm[1]]
        return pairs

    def register_wrists(self, move_base: bool) -> bool:
        """Bring both wrist cameras to agree on the table. Gives whether one way of doing so stands out."""
        if not (pairs := self._wrist_pairs()):
            return False
        if not move_base:
            self.match_wrists()
            return True
        parameters, paths = (
            self.model.parameters,
            [fingertip_paths(self.model, self.motions[n]) for n in pairs],
        )
        rows = [max(touch.row for touch in self.touches[episode]) for episode in pairs]
        hands = np.median([path[row, :, :2] for path, row in zip(paths, rows, strict=True)], axis=0)
        grids, bases = [Grid.square(hand, 0.75, 0.006) for hand in hands], parameters.values[self.model.bases]
        mosaics = [list(map(self.mosaic, views, grids)) for views in list(pairs.values())[:4]]
        similarity, clear = register(mosaics, grids, bases, scaled=bool(self.slack_deg))
        self.match_wrists(similarity, hands[0])
        turn = similarity.factor / abs(similarity.factor)
        place = similarity.pivot + (complex(*bases[1, :2]) - similarity.pivot) * turn + similarity.shift
        base = place.real, place.imag, bases[1, 2], bases[1, 3] + np.angle(turn)
        parameters.values[self.model.bases[1]] = parameters.mean[self.model.bases[1]] = base
        parameters.deviation[self.model.bases[1, [0, 1, 3]]] = 0.05, 0.05, 0.15
        for noise in (5, 2):
            for term in self._matches:
                term.noise = noise
            self.solve(3)
        self.match_wrists()
        return clear

    def match_wrists(self, similarity: Similarity | None = None, near: Floats | None = None) -> None:
        """Seek afresh the points that both wrist cameras see, `near` a place or else near the hands."""
        self._matches = []
        for episode, views in self._wrist_pairs().items():
            grid = Grid.square(self.touched(episode).mean(axis=0) if near is None else near, 0.75, 0.0025)
            grids = grid, similarity.source(grid) if similarity else grid
            self._matches.append(MatchTerm(self.model, views, list(map(self.stills, views)), grids))

    def find_objects(self, size: Floats | None = None, anew: bool = True) -> None:
        """From where each was last found, or `anew` also where none was. `size` [2] is the cloth's, if known."""
        self._stills.clear()
        earlier, self.sightings = self.sightings, {}
        for episode in range(len(self.motions)):
            if not (views := self.seeing(episode)) or not len(touched := self.touched(episode)):
                continue
            if not (before := earlier.get(episode)) and not anew:
                continue
            grid = before.region.grid if before else Grid.square(touched.mean(axis=0), SIDE, CELL)
            mosaics = [self.mosaic(view, grid) for view in views]
            region, towel = None, None
            if before and episode in self._towels:
                towel = replace(
                    before.rectangle,
                    values=self.model.parameters.values[self._towels[episode][:5]],
                    overlap=1,
                )
                region = (
                    find_region(mosaics, grid, touched, start=towel.depth(grid.points) > 0, near=0.1)
                    or before.region
                )
            elif before and (size is None or is_towel(before.rectangle)):
                region = find_region(mosaics, grid, touched, start=before.region.mask)
            if region := region or find_region(mosaics, grid, touched, size):
                rectangle = towel or fit_rectangle(region, touched, size)
                self.sightings[episode] = Sighting(region=region, rectangle=rectangle, touched=touched)

    def forget_unmoved(self) -> None:
        """What a fixed camera shows unchanged at the end of an episode is a mat or a patch of table."""
        for episode, sighting in list(self.sightings.items()):
            region, shares = sighting.region, []
            for view in (view for view in self.seeing(episode) if view.fixed):
                posed, rows = self.model.posed(view), view.clip.rows
                if late := np.flatnonzero(rows > 0.3 * self.untouched(episode) + 0.7 * rows[-1]).tolist():
                    first, end = (
                        self.mosaic(view, region.grid),
                        mosaic(posed, stills(self.rasteriser, posed, late, None), region.grid),
                    )
                    both = region.mask & (first.quality > 0) & (end.quality > 0)
                    apart = np.linalg.norm(first.picture[both].astype(float) - end.picture[both], axis=1)
                    shares += [np.mean(apart > _CHANGED)] if both.sum() > 0.5 * region.mask.sum() else []
            if shares and max(shares) < _LEAST_CHANGED:
                del self.sightings[episode]
                self._towels.pop(episode, None)

    def _add_towel(self, episode: int, rectangle: Rectangle) -> Indices:
        """Its sides that were not seen keep their length. Only fixed cameras are steady enough to be believed over the regions."""
        deviations = 0.1, 0.1, 0.3, *np.where(rectangle.measured, 0.1, 0.005), _THICKNESS
        places = self.model.parameters.add([*rectangle.values, 0], deviations, episode)
        if any(view.fixed for view in self.seeing(episode)):
            self._towels[episode] = places
        return places

    def match_corners(self) -> None:
        """Hold each towel to the rectangle that each fixed camera finds for it alone, however far apart they are."""
        self._outlines = []
        for episode, sighting in self.sightings.items():
            grid, found = sighting.region.grid, []
            for view in self.seeing(episode):
                own = [self.mosaic(view, grid)]
                if view.fixed and (region := find_region(own, grid, sighting.touched, near=0.1)):
                    rectangle = fit_rectangle(region, sighting.touched[:0])
                    found += [(view, rectangle)] * (
                        is_towel(rectangle) and all(rectangle.measured) and not is_rope(region)
                    )
            if len(found) > 1:
                places = self._add_towel(episode, found[0][1])
                for view, rectangle in found:
                    self._outlines.append(
                        OutlineTerm.towards(
                            self.model, view, places, rectangle.turned_like(found[0][1]).values
                        )
                    )

    def match_outlines(self, reach: float) -> None:
        """Seek each towel's edges afresh in every camera, within `reach` m."""
        self._outlines = []
        for episode, sighting in self.sightings.items():
            if episode in self._towels or (is_towel(sighting.rectangle) and not is_rope(sighting.region)):
                places = self._towels.get(episode)
                places = self._add_towel(episode, sighting.rectangle) if places is None else places
                for view, odds in zip(self.seeing(episode), sighting.region.odds, strict=False):
                    self._outlines.append(
                        OutlineTerm.nearest(self.model, view, places, self.stills(view), odds, reach)
                    )
