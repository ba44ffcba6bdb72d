"""One episode's fit: its object, its contacts, and where the cameras stood. The set-up is already known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from foldline.datasets import Episode
from foldline.datasets.cameras import feature_key
from foldline.datasets.identity import signature
from foldline.datasets.video.pictures import read_picture
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.alignment import align_fixed
from foldline.real2sim.twin.backgrounds import background
from foldline.real2sim.twin.cameras import LENS_KEYS, add_camera, as_found, as_settings, fault, wrist_arm
from foldline.real2sim.twin.clips import LONGEST_SIDE, Clip, Picture, read_clip, reduced, same_view
from foldline.real2sim.twin.contacts import find_closings, find_touches, fingertip_paths, untouched_rows
from foldline.real2sim.twin.fit import SetupFit, is_usable
from foldline.real2sim.twin.kinematics import Kinematics
from foldline.real2sim.twin.model import Guess, Model, Motion, View
from foldline.real2sim.twin.objects import find_objects, match_outlines
from foldline.real2sim.twin.pictures import save_picture
from foldline.real2sim.twin.record import Contact, EpisodeFit, Twin
from foldline.real2sim.twin.registration import match_wrists
from foldline.real2sim.twin.search import find_fixed
from foldline.real2sim.twin.segmentation import NEAR, SHORTEST, is_rope
from foldline.real2sim.twin.shapes import (
    ONE_ROPE,
    KnownSize,
    common_length,
    cross_section,
    grid_round,
    is_another,
    is_towel,
    panel_on,
    rope_on,
    towel_on,
)
from foldline.real2sim.twin.silhouettes import Rasteriser
from foldline.real2sim.twin.texture import texture
from foldline.sim1.arrays import Floats
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.demos.warping import nearest_point
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import Tabletop

_HIGHEST_GRASP, _HIGHEST_PRESS = 0.06, 0.02  # m of the fingertips above the table
_ASTRAY = 0.02  # m beside the object, from which a grasp gets a note
_LEAST_SLIDE = 0.02  # m
_MISPLACED = "The outline or the arm is misplaced."
_WELL_SEEN = 0.5  # Of a cloth, for its texture to be kept


def describe(
    adjustment: Adjustment,
    number: int,
    episode: Episode,
    cameras: Mapping[str, CameraSettings],
    usual: Tabletop,
    size: ArrayLike | None,
    folder: Path,
    stem: str,
) -> EpisodeFit:
    """Of the adjustment's episode `number`, in which the `cameras` stood so. Its texture goes in `folder`.

    `size` is that of the towel which most episodes have.
    """
    model, tabletop, notes, picture = adjustment.model, None, [], ""
    lags = {
        v.placement.camera.name: round(model.posed(v).lag, 4) for v in adjustment.views if v.episode == number
    }
    if sighting := adjustment.sightings.get(number):
        region, rectangle = sighting.region, sighting.rectangle
        if is_rope(region):
            tabletop = rope_on(region, usual)
            grid = grid_round(line := tabletop.positions())
            if section := cross_section(
                [adjustment.mosaic(v, grid) for v in adjustment.seeing(number)], grid, line
            ):
                tabletop = rope_on(region, usual, section[0])
                picture = save_picture(
                    section[1][::-1, None].repeat(32, axis=1), folder, f"textures/{stem}.jpg"
                )
        else:
            tabletop = towel_on(rectangle, usual)
            # A ragged outline that has the size of the other episodes' towel is that towel.
            if not is_towel(rectangle) and (size is None or is_another(tabletop, size)):
                tabletop = panel_on(region, rectangle, usual)
            pixels, seen = texture(adjustment, number, episode, tabletop)
            if not tabletop.own_mesh:
                tabletop = towel_on(adjustment.size.imposed(rectangle, sighting.touched), usual)
            picture = save_picture(pixels, folder, f"textures/{stem}.jpg") if seen > _WELL_SEEN else ""
        if is_another(tabletop, size):
            notes.append(
                f"Its object, of {1000 * tabletop.width:.0f} by {1000 * tabletop.length:.0f} mm, is unlike "
                "the towel in most episodes. If it is that towel, its outline was fitted wrongly."
            )
    elif not adjustment.touches[number]:
        notes.append("No hand comes down to the table.")
    elif not adjustment.seeing(number):
        notes.append("No fitted camera has a picture from before the hands come down.")
    else:
        notes.append(f"Nothing flat and over {100 * SHORTEST:.0f} cm across lies where the hands come down.")
    contacts, doubts = _contacts(adjustment, number, tabletop) if tabletop else ([], [])
    return EpisodeFit(
        name=episode.name,
        signature=signature(episode),
        cameras=dict(cameras),
        lags=lags,
        tabletop=tabletop,
        contacts=tuple(contacts),
        texture=picture,
        notes=(*notes, *doubts),
    )


def describe_jointly_fitted(
    adjustment: Adjustment,
    fit: SetupFit,
    episodes: Sequence[Episode],
    cameras: Sequence[Mapping[str, CameraSettings]],
    usual: Tabletop,
    folder: Path,
) -> dict[int, EpisodeFit]:
    """By their places among all the `episodes`, with the arms numbered as they turned out to stand."""
    fits = {}
    for number, place in enumerate(fit.episodes):
        one = describe(
            adjustment, number, episodes[place], cameras[number], usual, fit.size, folder, str(place)
        )
        contacts = tuple(
            c.model_copy(update={"arm": 1 - c.arm}) if fit.exchanged else c for c in one.contacts
        )
        astray = [
            f"Camera {name} stands in a place that could not be fitted, and is drawn from another."
            for name, own in fit.places.items()
            if (name, own[place]) in fit.faults and name not in fit.unfitted
        ]
        fits[place] = one.model_copy(update={"contacts": contacts, "notes": (*astray, *one.notes)})
    return fits


def with_one_rope(fits: Mapping[int, EpisodeFit]) -> dict[int, EpisodeFit]:
    """If they show one rope, each has its length. Their own differ by more than a pull may be off."""
    ropes = {n: one.tabletop for n, one in fits.items() if one.tabletop and one.tabletop.shape == "rope"}
    length, changed = ropes and common_length([rope.width for rope in ropes.values()]), dict(fits)
    for number, rope in ropes.items():
        if length and abs(more := length - rope.width) < 2 * ONE_ROPE * length:
            contacts = tuple(
                one.model_copy(
                    update={"place": (round(float(np.clip(one.place[0] + more / 2, 0, length)), 4), 0.0)}
                )
                if one.place
                else one
                for one in fits[number].contacts
            )
            longer = Tabletop.model_validate(rope.model_dump() | {"width": length})
            changed[number] = fits[number].model_copy(update={"tabletop": longer, "contacts": contacts})
    return changed


def _contacts(adjustment: Adjustment, number: int, tabletop: Tabletop) -> tuple[list[Contact], list[str]]:
    """A closing is a grasp only if the object is there: where it lay or, later, where a hand has taken it.

    Also gives a sentence for each grasp that may be misplaced, or may have been missed.
    """
    motion, rig = adjustment.motions[number], adjustment.model.kinematics.rig
    path, flat, contacts = fingertip_paths(adjustment.model, motion), tabletop.positions(), list[Contact]()
    doubts, missed = list[str](), dict[int, str]()

    def on_it(arm: int, row: int) -> tuple[bool, float, tuple[float, float] | None]:
        """Whether it is there, the m to it, and `Contact.place`."""
        if over := [contact for contact in contacts if contact.last < row]:
            reached = np.concatenate([flat, *(path[c.first : c.last + 1, c.arm] for c in over)])
            away = float(np.linalg.norm((reached - path[row, arm])[:, :2], axis=1).min())
            return away < 2 * NEAR, away, None
        tips = adjustment.fingertips(number, arm, row)
        away = float(np.linalg.norm((flat - tips)[:, :2], axis=1).min())
        return away < 1.5 * NEAR, away, _rest_place(tabletop, flat, tips)

    for closing in find_closings(motion, rig.grippers):
        to_the_end = closing.last == len(path) - 1
        if to_the_end and any(contact.arm == closing.arm for contact in contacts):
            continue  # It is parked.
        height = path[np.abs(motion.time - motion.time[closing.first]) < 0.25, closing.arm, 2].min()
        there, away, place = on_it(closing.arm, closing.first)
        closes, beside = f"At row {closing.first}, a hand closes", f"{100 * away:.0f} cm beside the object"
        if there and height < _HIGHEST_GRASP:
            contacts.append(
                Contact(arm=closing.arm, kind="grasp", first=closing.first, last=closing.last, place=place)
            )
            if place and away > _ASTRAY:
                doubts.append(f"{closes} {beside}, and is given its nearest point. {_MISPLACED}")
        elif height < _HIGHEST_GRASP * (1 + there) and not to_the_end:
            where = f"{100 * height:.0f} cm above the table" if there else beside
            missed.setdefault(
                closing.arm,
                f"{closes} {where}, and takes nothing. If the real one grasps it, {_MISPLACED.lower()}",
            )
    for touch in (touch for touch in adjustment.touches[number] if not touch.closes):
        lifted = np.flatnonzero(
            path[touch.row :, touch.arm, 2] > path[touch.row, touch.arm, 2] + _HIGHEST_PRESS
        )
        last = touch.row + int(lifted.min(initial=len(path) - touch.row)) - 1
        there, _, place = on_it(touch.arm, touch.row)
        if there and np.ptp(path[touch.row : last + 1, touch.arm, :2], axis=0).max() > _LEAST_SLIDE:
            contacts.append(Contact(arm=touch.arm, kind="press", first=touch.row, last=last, place=place))
    idle = missed.keys() - {contact.arm for contact in contacts}
    return contacts, doubts + [missed[arm] for arm in sorted(idle)]


def _rest_place(tabletop: Tabletop, flat: Floats, point: Floats) -> tuple[float, float]:
    """Of the object's point that is nearest to `point`. A rectangle's is kept a little inside its edge."""
    if tabletop.shape == "rope":  # Its vertices are further apart than a taut pull may be off.
        rest = np.append(nearest_point(tabletop, flat * (1, 1, 0), point * (1, 1, 0))[0], 0)
    elif tabletop.own_mesh:
        rest = tabletop.body.rest[np.linalg.norm((flat - point)[:, :2], axis=1).argmin()]
    else:
        rest = np.clip(tabletop.local(point)[:2] + tabletop.size / 2, 0.005, tabletop.size - 0.005)
    return round(float(rest[0]), 4), round(float(rest[1]), 4)


@lru_cache(maxsize=1)
def _tools(rig: Rig) -> tuple[Kinematics, Rasteriser]:
    return (kinematics := Kinematics(rig)), Rasteriser(kinematics)


def fit_episode(
    twin: Twin,
    rig: Rig,
    cameras: Mapping[str, CameraSettings],
    episode: Episode,
    usual: Tabletop,
    folder: Path,
    stem: str = "episode",
) -> EpisodeFit:
    """An episode in the rig's joints, under a recipe's resolved `cameras`. Its pictures go in `folder`.

    Of the video, only the frames from before the object is touched are read.
    """
    stood = {name: camera.in_group(0) for name, camera in cameras.items()}
    if not is_usable(episode):
        return EpisodeFit(
            name=episode.name, signature=signature(episode), cameras=stood, notes=("It is too short to fit.",)
        )
    (kinematics, rasteriser), motion = _tools(rig), Motion(episode)
    model = Model(kinematics, Guess.usual(kinematics))
    views = list[View]()
    moved = list[View]()
    lags = twin.lags()
    end = untouched_rows(fingertip_paths(model, motion), find_touches(model, [motion], floor=0)[0])
    for name, camera in cameras.items():
        fixed = wrist_arm(camera, rig) is None
        if name in twin.unfitted or not (clip := read_clip(episode, feature_key(name), fixed, end)):
            continue
        group = _group(camera, clip) if fixed else 0
        stood[name] = camera.in_group(group or 0)
        start = replace(as_found(name, stood[name], kinematics, model.guess), lag=lags.get(name, 0))
        own = add_camera(model, name, camera, LENS_KEYS, start)
        model.parameters.hold(own.lag)
        if group is None:
            known = [
                as_found(name, camera.in_group(k), kinematics, model.guess)
                for k in range(1 + len(camera.moved))
            ]
            start = find_fixed(kinematics, model.guess, [(motion, clip)], known[:3], zoom=False) or start
        room = float(group is None)
        views.append(model.view(0, motion, clip, model.place(own, start.link, start.pose, room, room)))
        moved += views[-1:] * (group is None)
    adjustment = Adjustment(model, [motion], views, twin.grippers, rasteriser, floor=0)
    for view in views:
        if view not in moved and view.fixed and (path := stood[view.placement.camera.name].background):
            adjustment.backgrounds[view.placement] = _background(path, view.clip)
        if slack := twin.slack_deg.get(view.placement.camera.name):
            adjustment.give_slack(view.placement.camera, slack)
    adjustment.solve(3, noise=3)
    adjustment.solve(4, noise=1)
    notes = _refit_moved(adjustment, moved)
    match_wrists(adjustment)
    adjustment.solve(3)
    if any(fit.tabletop for fit in twin.episodes) or not twin.episodes:
        size = None if twin.size is None else np.array(twin.size)
        adjustment.size = KnownSize(shared=twin.size, measured=twin.measured)
        find_objects(adjustment, size, rope=(rope := usual.shape == "rope"))
        for reach in (0.02, 0.008):
            match_outlines(adjustment, reach)
            adjustment.solve(3)
        find_objects(adjustment, size, anew=False, rope=rope)
    for view in (view for view in moved if view in adjustment.views):
        name = view.placement.camera.name
        empty = save_picture(
            background(adjustment, [view], [episode]),
            folder,
            f"backgrounds/{stem}-{list(cameras).index(name)}.jpg",
        )
        stood[name] = as_settings(model, view.placement, stood[name]).model_copy(update={"background": empty})
    fit = describe(adjustment, 0, episode, stood, usual, twin.size, folder, stem)
    return fit.model_copy(update={"lags": lags | fit.lags, "notes": (*notes, *fit.notes)})


def _group(camera: CameraSettings, clip: Clip) -> int | None:
    """Which of its known places a fixed camera is in, by their backgrounds."""
    for group in range(1 + len(camera.moved)):
        if not (path := camera.in_group(group).background):
            return group
        if same_view(clip.picture(0), _background(path, clip)):
            return group
    return None


def _background(path: str, clip: Clip) -> Picture:
    empty = np.asarray(read_picture(Path(path), 4 * LONGEST_SIDE))
    return np.asarray(Image.fromarray(reduced(empty)).resize(clip.size))


def _refit_moved(adjustment: Adjustment, moved: list[View]) -> list[str]:
    for view in moved:
        align_fixed(adjustment, view.placement)
    for reach in (8, 5, 3) if moved else ():
        adjustment.match_silhouettes(reach)
        adjustment.solve(3)
    notes = []
    for view in moved:
        why = fault(adjustment, view.placement)
        outcome = f"Its pose could not be fitted: {why}." if why else "Its pose was fitted to this episode."
        notes.append(f"Camera {view.placement.camera.name} stands in a new place. {outcome}")
        adjustment.drop([view] * bool(why))
    return notes
