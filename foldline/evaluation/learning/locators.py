"""The image policy's networks that find, in a picture, where to grasp and release, and how far to pull.

Training pictures are warped, and what is found in them is warped back before it is used. So the networks
must find things in the picture, and cannot learn a few hundred episodes by heart.

A point in a picture is measured from its middle, right and down, in halves of its width.
"""

from collections.abc import Callable, Sequence
from typing import Annotated

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from foldline.craft.learning.frames import View
from foldline.evaluation.learning.grasps import Goals
from foldline.settings import Settings

_CHANNELS, _POINTS, _LANDMARKS, _WIDTH, _BATCH = 16, 16, 4, 96, 32
# At most: rad, the scale's logarithm, and the shift. A hand that is off course sees its goal at any angle.
_FIXED_WARP, _WRIST_WARP = (0.15, 0.1, 0.12, 0.12), (1.3, 0.25, 0.3, 0.3)
_SLACK_WARP = (0.6, 0.1, 0.12, 0.12)
_COLOUR = 0.2 * np.array([1, 1, 1, 0.3, 0.3, 0.3])  # At most: brightness, contrast, saturation, each channel
_GREY = 115  # Levels
_UNIT, _SLACK = 0.05, 0.02  # m
_APPROACH, _EARLY = 3, 20  # How much oftener such rows are drawn
_FARTHEST = 0.2  # m from a grasp within which a wrist camera learns
_PEAK, _WINDOW = 0.07, 0.18  # The spread of a heatmap's label, and of the part that is read
_PRIOR = 0.05  # m about the fixed cameras' estimate in which a wrist camera looks

Pictures = Callable[[str, NDArray[np.intp]], Sequence[NDArray[np.uint8]]]
"""A camera's frames, by its key and by rows of all episodes together."""
Loss = Callable[[], Tensor]


class Calibration(Settings):
    """A camera, as the recipe has it."""

    arm: int | None = Field(default=None, ge=0, le=1)
    """That on whose hand it is. None if it is fixed."""
    pose: Annotated[tuple[float, ...], Field(min_length=16, max_length=16)]
    """[4, 4] by rows, in that hand's frame or the table's. It looks along -z, with y up."""
    focal: tuple[float, float]
    """The second is negative, since rows run down."""
    latency: float = Field(ge=0)
    """s."""

    def seen(self, points: Tensor) -> Tensor:
        """[..., 2] where points [..., 3] of the frame that it is fixed in are in its picture."""
        pose = torch.tensor(self.pose).view(4, 4)
        return _in_picture((points - pose[:3, 3]) @ pose[:3, :3], torch.tensor(self.focal))


def augmented(
    pictures: Sequence[NDArray[np.uint8]],
    rng: np.random.Generator,
    warp: Sequence[float],
    mirror: bool = False,
) -> tuple[Tensor, Tensor]:
    """[N, H, W, 3] levels, and [N, 2, 3] the map from a point in each to that in the original."""
    height, width = pictures[0].shape[:2]
    changed, maps = np.empty((len(pictures), height, width, 3), np.uint8), []
    middle = np.array([width - 1, height - 1]) / 2
    for picture, out in zip(pictures, changed, strict=True):
        angle, scale, *shift = np.array(warp) * rng.uniform(-1, 1, 4)
        turn = np.exp(scale) * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn[:, 0] *= -1 if mirror and rng.random() < 0.5 else 1
        maps.append(np.column_stack([turn, shift]))
        warped = cv2.warpAffine(
            picture,
            np.column_stack([turn, middle - turn @ middle + width / 2 * np.array(shift)]),
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        light, contrast, saturation, *balance = 1 + _COLOUR * rng.uniform(-1, 1, 6)
        mix = light * contrast * np.array(balance)[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
        out[:] = cv2.transform(warped, np.column_stack([mix, np.full(3, _GREY * light * (1 - contrast))]))
    return torch.from_numpy(changed), torch.tensor(np.array(maps), dtype=torch.float32)


def heading(axis: Tensor) -> Tensor:
    """[..., 2] the cosine and sine of twice an axis's angle. Fingers are the same when turned half round."""
    angle = 2 * torch.atan2(axis[..., 1], axis[..., 0])
    return torch.stack([angle.cos(), angle.sin()], dim=-1)


def _mapped(points: Tensor, maps: Tensor | None) -> Tensor:
    return points if maps is None else points @ maps[..., :2].mT + maps[:, None, :, 2]


class _Heatmaps(nn.Module):
    def __init__(self, stride: int, outputs: int, dilations: Sequence[int] = (1,)) -> None:
        super().__init__()
        sizes = (
            (3, _CHANNELS, stride + 2, stride, 1),
            (_CHANNELS, 2 * _CHANNELS, 4, 2, 1),
            *((2 * _CHANNELS, 2 * _CHANNELS, 3, 1, dilation) for dilation in dilations),
        )
        self.layers = nn.Sequential()
        for inputs, width, size, step, dilation in sizes:
            convolution = nn.Conv2d(inputs, width, size, step, dilation, dilation, bias=False)
            self.layers += nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True))
        self.layers.append(nn.Conv2d(2 * _CHANNELS, outputs, 3, padding=1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """[N, outputs, cells] from [N, H, W, 3] levels, and [cells, 2] where the cells are."""
        maps = self.layers((pictures.permute(0, 3, 1, 2).float() - _GREY) / 64)
        sides = ((torch.arange(side) - (side - 1) / 2) * 2 / maps.shape[3] for side in maps.shape[2:])
        return maps.flatten(2), torch.cartesian_prod(*sides).flip(1)


class FixedLocator(nn.Module):
    """Each hand's goals, from the fixed cameras. It is good to about 2 cm.

    A heatmap for each hand is taught to peak at its grasp, which halves the error. Only that uses the
    calibration, so a rough one does. With no camera it gives the usual goals.
    """

    usual: Tensor

    def __init__(self, cameras: dict[str, Calibration], arms: int) -> None:
        super().__init__()
        self.cameras, reads = cameras, 1 + 2 * _POINTS * len(cameras)
        self.heatmaps = nn.ModuleList(_Heatmaps(4, _POINTS) for _ in cameras)
        self.linear = nn.Linear(reads, 9 * arms)
        self.layers = nn.Sequential(
            nn.Linear(reads, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, 9 * arms),
        )
        self.register_buffer("usual", torch.zeros(arms, 2, 3))

    def forward(self, count: int, pictures: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """[count, arms, ...] the grasp, its `heading`, the release, and the log odds of another grasp."""
        return self._goals(
            count, [_points(own(one), None) for own, one in zip(self.heatmaps, pictures, strict=True)]
        )

    def _goals(self, count: int, points: Sequence[Tensor]) -> tuple[Tensor, ...]:
        found = (
            self.linear(read := torch.cat([torch.ones(count, 1), *points], dim=1)) / 2 + self.layers(read) / 2
        )
        grasp, turn, release, odds = found.view(count, -1, 9).split([3, 2, 3, 1], dim=2)
        return (
            self.usual[:, 0] + _UNIT * grasp,
            turn / 2,
            self.usual[:, 1] + _UNIT * release,
            3 * odds[..., 0],
        )

    def loss(
        self,
        pictures: Pictures,
        goals: Goals,
        seen: dict[str, Tensor],
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> Loss:
        """It learns mostly from the start of an approach. Later it would only learn to follow the arm.

        `seen` has, by camera, [T, arms, 2] where the grasps are in its picture.
        """
        chances = (
            weights * (1 + _APPROACH * goals.approaching.any(1) + _EARLY * goals.early.any(1))
        ).cumsum()
        places = torch.tensor(np.stack([goals.grasp[..., :3, 3], goals.release], axis=2))
        counts = torch.tensor(np.stack([goals.approaching, goals.closed], axis=2))[..., None]
        turns, again = heading(torch.tensor(goals.grasp[..., 1])), torch.tensor(goals.will_grasp).float()
        self.usual = (places * counts).sum(0) / counts.sum(0).clamp(min=1)

        def of_a_batch() -> Tensor:
            rows = chances.searchsorted(rng.uniform(0, chances[-1], _BATCH))
            points, astray = [], torch.zeros(())
            for key, network in zip(self.cameras, self.heatmaps, strict=True):
                frames, maps = augmented(pictures(key, rows), rng, _FIXED_WARP)
                heatmaps, cells = network(frames)
                points.append(_points((heatmaps, cells), maps))
                for arm, point in enumerate(seen[key][rows].unbind(1)):
                    missed = _heatmap_loss(heatmaps[:, arm], _mapped(cells[None], maps), point)
                    astray += (missed * counts[rows, arm, 0, 0]).mean() / 2
            grasp, turn, release, odds = self._goals(_BATCH, points)
            off = (torch.stack([grasp, release], dim=2) - places[rows]).abs() * counts[rows] / _UNIT
            turned = (turn - turns[rows]).abs() * counts[rows, :, 0]
            doubt = functional.binary_cross_entropy_with_logits(odds, again[rows])
            return 2 * off.mean() + turned.mean() / 2 + doubt / 2 + astray

        return of_a_batch


class WristLocator(nn.Module):
    """A hand's next grasp, as a heatmap in its own camera's picture, which is cast onto the grasp's level.

    In demonstrations a hand is always on course, so a network that gave the offset itself would learn to
    give none. This geometry also holds for a hand that is off course.
    """

    def __init__(self, cameras: dict[str, Calibration]) -> None:
        super().__init__()
        self.cameras, self.heatmaps = cameras, _Heatmaps(2, 3 + _LANDMARKS, (1, 3))
        # Given its place, its zoom or its latency too, training would move every label to the fingertips.
        self.turns = nn.ParameterList(torch.zeros(3) for _ in cameras)
        # Landmarks, such as the fingertips, show how a camera has been knocked in this episode.
        self.shifts = nn.ModuleList(nn.Linear(2 * _LANDMARKS, 2, bias=False) for _ in cameras)

    def _calibration(self, key: str, hand_in_world: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The camera's [N, 3, 3] turn and [N, 1, 3] place in the world, and its focal lengths."""
        own, camera = self.turns[list(self.cameras).index(key)], self.cameras[key]
        pose, turn = torch.tensor(camera.pose).view(4, 4), hand_in_world[:, :3, :3]
        nudge = torch.matrix_exp(torch.linalg.cross(torch.eye(3), 0.1 * own.expand(3, 3)))
        eye = hand_in_world[:, :3, 3] + turn @ pose[:3, 3]
        return turn @ pose[:3, :3] @ nudge, eye[:, None], torch.tensor(camera.focal)

    def project(self, key: str, hand_in_world: Tensor, points: Tensor) -> Tensor:
        """[N, P, 2] where the world's points [N, P, 3] are in the picture."""
        turn, eye, focal = self._calibration(key, hand_in_world)
        return _in_picture((points - eye) @ turn, focal)

    def cast(self, key: str, hand_in_world: Tensor, points: Tensor, level: Tensor) -> Tensor:
        """The inverse, for points at the heights `level` [N]. What is over the horizon lands far away."""
        turn, eye, focal = self._calibration(key, hand_in_world)
        rays = functional.pad(points / focal, (0, 1), value=-1) @ turn.mT
        return eye + rays * (level[:, None, None] - eye[..., 2:]) / rays[..., 2:].clamp(max=-0.05)

    @torch.no_grad()
    def along_the_pull(self, hands: Tensor) -> dict[str, Tensor]:
        """By camera, [N, 2, 3] maps from a point in its picture to how far along and aside that is.

        They count from its hand towards the other. A taut rope lies on that line, however the hand turns.
        """
        maps = {}
        for key, camera in self.cameras.items():
            own, other = (one[:, camera.arm, :3, 3] for one in (hands, hands.flip(1)))
            ends = torch.stack([own, own.lerp(other, 0.1)], dim=1)
            start, ahead = self.project(key, hands[:, camera.arm], ends).unbind(1)
            along = functional.normalize(ahead - start)
            turn = torch.stack([along, along.flip(1) * torch.tensor([-1, 1])], dim=1)
            maps[key] = torch.cat([turn, -turn @ start[..., None]], dim=2)
        return maps

    def _see(self, key: str, pictures: Tensor, maps: Tensor | None) -> tuple[Tensor, ...]:
        """[N, cells] log odds, [N, 2, cells] headings, and [N, cells, 2] where the cells truly look."""
        found, cells = self.heatmaps(pictures)
        landmarks = _mapped(found[:, 3:].softmax(dim=2) @ cells, maps)
        shift = 0.2 * self.shifts[list(self.cameras).index(key)](landmarks.flatten(1))
        return found[:, 0], found[:, 1:3], _mapped(cells[None], maps) + shift[:, None]

    def forward(
        self, key: str, pictures: Tensor, hand_in_world: Tensor, expected: Tensor
    ) -> tuple[Tensor, ...]:
        """[N, 3] the grasp near `expected`, [N, 2] its `heading`, and [N] the chance of seeing it."""
        odds, turns, cells = self._see(key, pictures, None)
        level = expected[:, 2]
        apart = (self.cast(key, hand_in_world, cells, level) - expected[:, None]).square().sum(dim=2)
        odds = odds - 2 * (1 + apart / (4 * _PRIOR**2)).log()
        window = _closeness(cells, cells[range(len(cells)), odds.argmax(dim=1)], _WINDOW)
        point, turn = _read(odds + window, turns, cells)
        chance = (functional.pad(odds, (0, 1)).softmax(dim=1)[:, :-1] * (window > -1)).sum(dim=1)
        angle = torch.atan2(turn[:, 1], turn[:, 0]) / 2
        ends = torch.stack([point, point + 0.01 * torch.stack([angle.cos(), angle.sin()], dim=1)], dim=1)
        grasp, beside = self.cast(key, hand_in_world, ends, level).unbind(1)
        return grasp, heading(beside - grasp), chance

    def loss(
        self,
        pictures: Pictures,
        views: dict[str, View],
        hand_in_world: Tensor,
        goals: Goals,
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> Loss | None:
        """None if no camera ever approaches a grasp."""
        offsets = hand_in_world.numpy()[..., :3, 3] - goals.grasp[..., :3, 3]
        useful = goals.approaching & (np.linalg.norm(offsets, axis=2) < _FARTHEST)
        chances = {key: (weights * useful[:, one.arm]).cumsum() for key, one in self.cameras.items()}
        if not (chances := {key: own for key, own in chances.items() if own[-1]}):
            return None

        def of_a_camera(key: str) -> Tensor:
            rows = chances[key].searchsorted(rng.uniform(0, chances[key][-1], _BATCH // len(chances)))
            frames, maps = augmented(pictures(key, rows), rng, _WRIST_WARP, mirror=True)
            odds, turns, cells = self._see(key, frames, maps)
            hands, grasps = (
                hand_in_world[rows, arm := self.cameras[key].arm],
                torch.tensor(goals.grasp[rows, arm]),
            )
            ends = torch.stack([grasps[:, :3, 3], grasps[:, :3, 3] + 0.005 * grasps[:, :3, 1]], dim=1)
            point, beside = self.project(key, hands, ends).unbind(1)
            across = torch.linalg.solve(maps[..., :2], (beside - point).detach())
            label = _closeness(cells, point, _PEAK).detach()
            inside = (label.amax(dim=1) > -2) & (
                point.abs() < torch.tensor([1, views[key].height / views[key].width])
            ).all(1)
            found, turn = _read(odds + _closeness(cells, point, _WINDOW).detach(), turns, cells)
            chance = functional.pad(odds, (0, 1)).log_softmax(dim=1)  # The last is that of being out of view.
            off = 10 * (found - point).abs().sum(1) + (turn - heading(across)).abs().sum(1)
            return torch.where(
                inside, off - (label.softmax(dim=1) * chance[:, :-1]).sum(1), -chance[:, -1]
            ).mean()

        return lambda: torch.stack([of_a_camera(key) for key in chances]).mean()


class SlackLocator(nn.Module):
    """How much further apart two hands that hold the object are to let go, from the wrist cameras.

    A rope is straight only within a centimetre of taut, and neither its length nor the grasps are known so
    well. But its curve shows between the fingers.
    """

    def __init__(self, cameras: int) -> None:
        super().__init__()
        self.heatmaps = _Heatmaps(2, _POINTS)
        self.layers = nn.Sequential(
            nn.Linear(1 + 2 * _POINTS * cameras, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, 1),
        )

    def forward(self, count: int, views: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """[count] m, from each camera's pictures and their maps to `WristLocator.along_the_pull`."""
        points = [_points(self.heatmaps(pictures), maps) for pictures, maps in views]
        return _SLACK * self.layers(torch.cat([torch.ones(count, 1), *points], dim=1))[:, 0]

    def loss(
        self,
        pictures: Pictures,
        hands: Tensor,
        pulls: dict[str, Tensor],
        goals: Goals,
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> Loss | None:
        """None unless two hands ever hold at once. `hands` are [T, arms, 4, 4], and `pulls` their maps."""
        if not (chances := (weights * (goals.closed.sum(axis=1) == 2)).cumsum())[-1]:
            return None
        # They come furthest apart before that. Counted to there, a taut rope would have two answers.
        slack = (span(torch.tensor(goals.release)) - span(hands[..., :3, 3])).clamp(-_SLACK, 2 * _SLACK)

        def of_a_batch() -> Tensor:
            rows, views = chances.searchsorted(rng.uniform(0, chances[-1], _BATCH)), []
            for key, own in pulls.items():
                frames, maps = augmented(pictures(key, rows), rng, _SLACK_WARP)
                views.append((frames, own[rows, :, :2] @ maps + functional.pad(own[rows, :, 2:], (2, 0))))
            return (self(_BATCH, views) - slack[rows]).abs().mean() / _SLACK

        return of_a_batch


def span(places: Tensor) -> Tensor:
    """[N] m between the hands' [N, arms, 3] places, or 0 with one."""
    return torch.linalg.vector_norm(places[:, 0] - places[:, -1], dim=1)


def _in_picture(in_camera: Tensor, focal: Tensor) -> Tensor:
    return focal * in_camera[..., :2] / (-in_camera[..., 2:]).clamp(min=0.02)


def _points(found: tuple[Tensor, Tensor], maps: Tensor | None) -> Tensor:
    """[N, 2 * outputs] each heatmap's spatial softmax (Levine et al. 2016)."""
    heatmaps, cells = found
    return 3 * _mapped(heatmaps.softmax(dim=2) @ cells, maps).flatten(1)


def _closeness(cells: Tensor, point: Tensor, spread: float) -> Tensor:
    """[N, cells] the logarithm of a Gaussian about each [N, 2] point."""
    return -(cells - point[:, None]).square().sum(dim=2) / (2 * spread**2)


def _heatmap_loss(odds: Tensor, cells: Tensor, point: Tensor) -> Tensor:
    """[N] the cross entropy of [N, cells] odds with a peak at each point, or 0 if that is out of view."""
    label = _closeness(cells, point, _PEAK)
    return functional.cross_entropy(odds, label.softmax(dim=1), reduction="none") * (label.amax(dim=1) > -2)


def _read(odds: Tensor, turns: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
    shares = odds.softmax(dim=1)
    return (shares[..., None] * cells).sum(dim=1), (shares[:, None] * turns).sum(dim=2)
