"""A first pose for a camera, from its tracks and the recorded joints alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.real2sim.twin.clips import Clip
from foldline.real2sim.twin.kinematics import Kinematics
from foldline.real2sim.twin.model import FOCAL, FROM_OPENCV, K1, Guess, Model, Motion, focal_for, fovy_deg
from foldline.real2sim.twin.tracks import TrackTerm, spread_tracks
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.frames import matrix

Recording = tuple[Motion, Clip]

FEWEST_TRACKS = 25
_TRACKS = 120  # For refining a candidate. Half as many score the random ones.
_CLIPS = 3
_CANDIDATES, _PARENTS, _GENERATIONS, _REFINED = 500, 12, 4, 3
_OUTER_SEGMENTS = 3  # Of each arm. They move most.
_LAG = 0.08  # s, until it is fitted


@dataclass(frozen=True, kw_only=True, eq=False)
class Found:
    """A camera's pose on a link, the arms that go with it, and how well they explain the tracks."""

    guess: Guess
    link: int
    pose: Floats
    """[4, 4]."""
    fovy_deg: float
    lag: float = _LAG
    cost: float = np.inf
    """For each track."""


def _richest(recordings: Sequence[Recording]) -> list[Recording]:
    return sorted((r for r in recordings if len(r[1].frames)), key=lambda r: -len(r[1].frames))[:_CLIPS]


class _Trial:
    """One camera's few best clips, as a problem of their own."""

    def __init__(self, kinematics: Kinematics, recordings: Sequence[Recording], start: Found) -> None:
        self.model = model = Model(kinematics, start.guess)
        self.camera = model.add_camera("", start.fovy_deg)
        model.parameters.values[self.camera.lag] = start.lag
        shift, turn = (0.03, 0.4) if start.link else (1.0, 1.0)
        self.placement = model.place(self.camera, start.link, start.pose, shift, turn)
        views = [model.view(n, *recording, self.placement) for n, recording in enumerate(recordings)]
        most = _TRACKS * (2 if start.link else 1) // len(views)
        self.terms = [TrackTerm(model, view, spread_tracks(view, most)) for view in views]

    def associate(self, noise: float) -> float:
        for term in self.terms:
            term.noise = noise
        return sum(term.associate() for term in self.terms) / sum(len(term.frames) for term in self.terms)

    def refined(self, noises: Sequence[float]) -> Found:
        parameters = self.model.parameters
        for noise in noises:
            self.associate(noise)
            parameters.minimise(self.terms, 4, 5e-3)
        self.associate(noises[-1])
        values = parameters.values
        return Found(
            guess=self.model.guess,
            link=self.placement.link,
            pose=self.placement.in_link(values),
            fovy_deg=fovy_deg(values[self.camera.intrinsics[FOCAL]]),
            lag=float(values[self.camera.lag][0]),
            cost=parameters.cost(self.terms) / sum(len(term.frames) for term in self.terms),
        )


def find_fixed(
    kinematics: Kinematics,
    guess: Guess,
    recordings: Sequence[Recording],
    starts: Sequence[Found] = (),
    *,
    move_base: bool = False,
    zoom: bool = True,
) -> Found | None:
    """The best of `starts` and of a random search. With `move_base`, the second arm's place is sought too.

    Without `zoom`, the field of view is that of the first start.
    """
    recordings = _richest(recordings)
    if sum(len(clip.frames) for _, clip in recordings) < FEWEST_TRACKS:
        return None
    found = []
    for start in [
        *(replace(start, guess=guess) for start in starts),
        *_random_search(kinematics, guess, recordings),
    ]:
        trial = _Trial(kinematics, recordings, start)
        if not zoom:
            trial.model.parameters.hold(trial.camera.intrinsics[FOCAL], focal_for(starts[0].fovy_deg))
        if move_base:
            trial.model.parameters.deviation[trial.model.bases[1:]] = (0.15, 0.1, 0, 0.2)
        found.append(trial.refined((5, 2.5, 1.5)))
    return min(found, key=lambda each: each.cost)


def _random_search(kinematics: Kinematics, guess: Guess, recordings: Sequence[Recording]) -> list[Found]:
    """Cameras that are aimed at the hands from all round, and then bred for a few generations."""
    rng, size = np.random.default_rng(0), np.array(recordings[0][1].size)
    arms = range(len(guess.bases))
    segments = [
        s for arm in arms for s in [s for s in kinematics.segments if s.arm == arm][-_OUTER_SEGMENTS:]
    ]
    poses, pixels = [], []
    for motion, clip in recordings:
        travel = np.linalg.norm(np.ptp(clip.pixels, axis=1), axis=1).clip(0, 30)
        chosen = np.argsort(-travel * rng.random(len(travel)))[: _TRACKS // 2 // len(recordings)]
        links = guess.poses(kinematics, motion.at(motion.time[clip.rows] - _LAG))
        poses.append(links[:, [segment.link for segment in segments]][clip.frames[chosen][:, [0, -1]]])
        pixels.append((clip.pixels[chosen][:, [0, -1]] - (size - 1) / 2) / size[1])
    first, last = np.concatenate(poses).swapaxes(0, 1)  # [N, segments, 4, 4]
    seen = np.concatenate(pixels)
    centres = (first @ np.array([(*segment.centre, 1) for segment in segments])[..., None])[..., :3, 0]
    radii = np.sqrt([np.linalg.eigvalsh(segment.spread)[-1] + 1e-4 for segment in segments])
    moves, tolerance = last @ np.linalg.inv(first), 0.25 * np.hypot(*(seen[:, 1] - seen[:, 0]).T) + 0.01
    pivot = centres.mean(axis=(0, 1))

    def cameras(genes: Floats) -> tuple[Floats, Floats, Floats]:
        """From azimuth, elevation, roll, log focal, log magnification, and where the pivot is seen."""
        focal = np.exp(genes[:, 3])
        aim = Rotation.from_euler(
            "ZXZ", np.column_stack([genes[:, 0], -np.pi / 2 - genes[:, 1], genes[:, 2]])
        )
        depth = focal / np.exp(genes[:, 4])
        return (
            aim.as_matrix(),
            pivot - aim.apply(np.column_stack([genes[:, 5:], focal]) / focal[:, None]) * depth[:, None],
            focal,
        )

    def misfits(genes: Floats) -> Floats:
        turns, eyes, focal = cameras(genes)
        rays = np.insert(seen[:, 0] / focal[:, None, None], 2, 1, axis=2) @ turns.swapaxes(1, 2)
        rays /= np.linalg.norm(rays, axis=2, keepdims=True)
        apart = centres - eyes[:, None, None]
        along = np.einsum("knsi,kni->kns", apart, rays)
        off = (np.einsum("knsi,knsi->kns", apart, apart) - along**2) / (2 * radii) ** 2
        points = (eyes[:, None, None] + along[..., None] * rays[:, :, None]).transpose(1, 2, 0, 3)
        later = (points @ moves[..., :3, :3].swapaxes(2, 3) + moves[:, :, None, :3, 3]).transpose(2, 0, 1, 3)
        later = ((later - eyes[:, None, None]).reshape(len(genes), -1, 3) @ turns).reshape(later.shape)
        errors = (
            later[..., :2] / np.maximum(later[..., 2:], 1e-3) * focal[:, None, None, None] - seen[:, 1, None]
        )
        costs = (
            off + np.einsum("knsi,knsi->kns", errors, errors) / tolerance[:, None] ** 2 + 100 * (along < 0.05)
        )
        return np.asarray(np.log1p(costs.min(axis=2) / 2).mean(axis=1))

    magnification = np.log(seen[:, 0].std(axis=0).sum() / centres.reshape(-1, 3).std(axis=0).sum() * 1.5)
    middle = [0, 0.8, 0, 0, magnification, *seen[:, 0].mean(axis=0)]
    genes = rng.normal(middle, [0, 0.45, 0.05, 0.3, 0.35, 0.1, 0.1], (_CANDIDATES, 7))
    genes[:, 0] = rng.uniform(-np.pi, np.pi, _CANDIDATES)
    genes[::5, 2] = rng.integers(1, 4, len(genes[::5])) * np.pi / 2  # On its side, or upside down
    genes[:, 1] = genes[:, 1].clip(-0.1, 1.7)
    costs = misfits(genes)
    genes, costs = genes[np.argsort(costs)[:_PARENTS]], np.sort(costs)[:_PARENTS]
    for generation in range(_GENERATIONS):
        steps = np.array([0.25, 0.2, 0.1, 0.2, 0.15, 0.06, 0.06]) * 0.75**generation
        children = rng.normal(genes[:, None], steps, (_PARENTS, 16, 7))
        scores = misfits(children.reshape(-1, 7)).reshape(_PARENTS, -1)
        better = scores.min(axis=1) < costs
        genes[better], costs[better] = (
            children[range(_PARENTS), scores.argmin(axis=1)][better],
            scores.min(axis=1)[better],
        )
    kept: list[Found] = []
    for turn, eye, focal in zip(*cameras(genes[np.argsort(costs)]), strict=True):
        if all(np.trace(turn.T @ other.pose[:3, :3]) < 1 + 2 * np.cos(0.4) for other in kept):
            kept.append(Found(guess=guess, link=0, pose=matrix(eye, turn), fovy_deg=fovy_deg(np.log(focal))))
    return kept[:_REFINED]


def usual_wrist(kinematics: Kinematics, guess: Guess, arm: int) -> Found:
    """The rig's own camera on that arm."""
    rig, mount = kinematics.rig, f"{kinematics.rig.arms[arm]}_wrist"
    link, pose = int(rig.model.camera(mount).bodyid[0]), rig.pose(rig.start)
    in_link = np.linalg.solve(pose.link_in_world[link], pose.camera_in_world[mount]) @ FROM_OPENCV
    return Found(guess=guess, link=link, pose=in_link, fovy_deg=rig.fovy_deg(mount))


def find_wrist(
    kinematics: Kinematics, guess: Guess, recordings: Sequence[Recording], arm: int, any_zero: bool
) -> Found | None:
    """Near the rig's mount, on any side of the hand and any way up.

    Tracks cannot tell a camera on another side from another zero of the last joint. With `any_zero`, it is
    the zero that is changed.
    """
    recordings = _richest(recordings)
    if sum(len(clip.frames) for _, clip in recordings) < FEWEST_TRACKS // 2:
        return None
    usual, rig = usual_wrist(kinematics, guess, arm), kinematics.rig
    roll = rig.grippers[arm] - 1
    joint, starts = rig.model.joint(rig.joints[roll]), []
    for turn in np.radians([0, 45, -45, 90, -90, 135, -135, 180]):
        offsets = guess.offsets + turn * (np.arange(len(rig.joints)) == roll)
        about = Rotation.from_rotvec(turn * joint.axis).as_matrix()
        moved = (
            replace(usual, guess=replace(guess, offsets=offsets))
            if any_zero
            else replace(usual, pose=matrix(joint.pos - about @ joint.pos, about) @ usual.pose)
        )
        for quarters in range(4):
            upright = matrix(np.zeros(3), Rotation.from_euler("z", quarters * np.pi / 2).as_matrix())
            start = replace(moved, pose=moved.pose @ upright)
            cost = _Trial(kinematics, recordings[:1], start).associate(6)
            starts.append(
                (cost * (1 + 0.15 * bool(quarters) + 0.05 * bool(turn)), bool(quarters), bool(turn), start)
            )
    found = []
    for _, rotated, turned, start in dict.fromkeys(
        [*sorted(starts, key=lambda each: each[0])[:_REFINED], starts[0]]
    ):
        trial = _Trial(kinematics, recordings, start)
        trial.model.parameters.deviation[trial.camera.intrinsics[K1]] = 0.1
        trial.model.parameters.deviation[trial.model.offsets[roll]] = 0.5 * any_zero
        best = trial.refined((8, 3))
        found.append((best.cost * (1 + 0.1 * rotated + (0.02 if any_zero else 0.25) * turned), best))
    return min(found, key=lambda each: each[0])[1]


def refit(kinematics: Kinematics, recordings: Sequence[Recording], start: Found) -> Found:
    """From a pose that is already near."""
    return _Trial(kinematics, _richest(recordings), start).refined((1.5,))
