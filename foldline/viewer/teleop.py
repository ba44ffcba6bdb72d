"""The page of `foldline teleop`: a gizmo for each hand, and the buttons that record."""

import time
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.alignment.wording import counted
from foldline.errors import FellShort
from foldline.jobs.teleop.recordings import Recordings, Writer
from foldline.jobs.teleop.session import TICK, Session
from foldline.sim1.arrays import Floats
from foldline.sim1.motion.poses import ANGLES, POSITION, angles_of, turn_in_world
from foldline.viewer.gizmo import Gizmo
from foldline.viewer.scene import SceneView, Setting
from foldline.viewer.server import Page, Paragraphs
from foldline.viewer.sources import shots_of

ALONE, TOGETHER, MIRRORED = "each alone", "together", "mirrored"
_KEYS = ("F", "J")


def turn_of(session: Session, arm: int) -> Rotation:
    """How far a hand's target is turned from how it would hover there, in the table frame."""
    return (
        _turn(session, arm, session.target[arm, ANGLES])
        * _turn(session, arm, session.ready[arm, ANGLES]).inv()
    )


def _turn(session: Session, arm: int, angles: Floats, place: Floats | None = None) -> Rotation:
    pose = np.concatenate([session.target[arm, POSITION] if place is None else place, angles])
    return turn_in_world(pose[None], session.hands[arm].base)[0]


def move(session: Session, arm: int, place: Floats, turn: Rotation, link: str) -> None:
    """Send a hand there, turned as `turn_of` has it. The other does the same, or its mirror image."""

    def aim(own: int, place: Floats, turn: Rotation) -> None:
        whole = turn * _turn(session, own, session.ready[own, ANGLES], place)
        angles, before = angles_of(whole, place, session.hands[own].base)[0], session.target[own, ANGLES]
        session.aim(own, np.concatenate([place, before + (angles - before + np.pi) % (2 * np.pi) - np.pi]))

    was, change = session.target[arm, POSITION].copy(), turn * turn_of(session, arm).inv()
    aim(arm, place, turn)
    if link != ALONE and len(session.hands) == 2:
        shift, spin = session.target[arm, POSITION] - was, change.as_rotvec()
        if link == MIRRORED:
            apart = (session.hands[1].base - session.hands[0].base) * (1, 1, 0)
            mirror = np.eye(3) - 2 * np.outer(apart, apart) / (apart @ apart)
            shift, spin = mirror @ shift, -mirror @ spin
        aim(
            1 - arm,
            session.target[1 - arm, POSITION] + shift,
            Rotation.from_rotvec(spin) * turn_of(session, 1 - arm),
        )


class Teleop:
    """`run` serves it until it is interrupted."""

    def __init__(self, page: Page, session: Session, recordings: Recordings, writer: Writer) -> None:
        self._page, self._session, self._recordings, self._writer = page, session, recordings, writer
        self._scene, gui, arms = SceneView(page), page.gui, session.rig.arms
        self._recording, self._message = False, "Try the hands, and press Record when you are ready."
        self._status = Paragraphs(page)
        self._instruction = gui.add_text("Instruction", session.plan.instruction)
        self._record = page.button(
            "Record", partial(self._restart, True, "Recording."), "Starts this layout afresh"
        )
        self._keep = page.button("Keep", self._confirm, "Retimes the episode, replays it, and adds it")
        self._discard = page.button("Discard", partial(self._restart, False, "Discarded."))
        page.button("Undo to the last grasp", self._undo)
        self._reset = page.button("Reset", self._next_layout, "Draws another layout")
        self._link = gui.add_dropdown("Hands move", (ALONE, TOGETHER, MIRRORED), visible=len(arms) > 1)
        self._gizmos, self._closed = [], []
        for arm, name in enumerate(arms):
            label = f"{name.capitalize()} hand" if len(arms) > 1 else "Hand"
            with gui.add_folder(label):
                self._gizmos.append(Gizmo(page, f"/hand-{arm}", label, partial(self._move, arm)))
                self._closed.append(
                    box := gui.add_checkbox(f"{label} closed", False, hint=f"Key {_KEYS[arm]}")
                )
            box.on_update(page.queued(partial(self._grip, arm, True)))
            key = gui.add_command(f"Open or close: {label}", hotkey=_KEYS[arm])
            key.on_trigger(page.queued(partial(self._grip, arm, False)))
        page.button("Withdraw", self._withdraw, "The hands rise, and go back to where they first hovered")
        speed = gui.add_slider(
            "Speed (m/s)", 0.05, 0.6, 0.05, session.speed, marks=(), hint="Live, and as it is kept"
        )
        speed.on_update(page.queued(lambda: setattr(session, "speed", speed.value)))
        self._progress = Paragraphs(page)  # Its height changes, which would move any control below it.
        self._load()

    def run(self) -> None:
        """Ticks that take too long slow the simulation. No more than one is made up for."""
        due = time.monotonic()
        while True:
            due = max(due, time.monotonic() - TICK) + TICK
            self._page.handle_events(0)
            if stepped := self._session.step():
                self._show()
            self._writer.poll()
            self._report()
            if stepped:
                time.sleep(max(due - time.monotonic(), 0))
            else:
                self._page.handle_events(0.25)

    def _load(self) -> None:
        session, plan = self._session, self._session.plan
        shots = shots_of(session.job.recipe.cameras, session.rig, plan.camera_group)
        self._setting = Setting(rig=session.rig, tabletop=plan.tabletop, look=plan.look, shots=shots)
        self._scene.load(self._setting)
        self._show()
        self._show_targets()

    def _show(self) -> None:
        self._scene.show(self._setting, self._session.simulator.state, self._session.simulator.vertices)

    def _show_targets(self) -> None:
        for arm, (gizmo, box) in enumerate(zip(self._gizmos, self._closed, strict=True)):
            gizmo.set(self._session.target[arm, POSITION].copy(), turn_of(self._session, arm))
            box.value = self._session.closed[arm]

    def _report(self, busy: str = "") -> None:
        session, writer = self._session, self._writer
        names = session.rig.arms if len(session.rig.arms) > 1 else ("the object",)
        holding = [name for name, has in zip(names, session.simulator.holding, strict=True) if has]
        places = " and ".join(
            f"{', '.join(f'{v:z.1f}' for v in 100 * one[POSITION])} cm" for one in session.target
        )
        hands = "Moving." if session.moving else f"At rest at {places}."
        late = f" Filming {writer.kept - writer.written}." * (
            writer.kept > writer.written and not writer.fault
        )
        self._status.set(
            busy or self._message, f"Holding: {' and '.join(holding) or 'nothing'}. {session.trouble}"
        )
        self._progress.set(
            hands, f"{counted(writer.kept, 'episode')} kept.{late} {writer.fault or writer.advice}"
        )
        self._record.visible, self._reset.disabled = not self._recording, self._recording
        self._keep.visible = self._discard.visible = self._recording

    def _move(self, arm: int, place: Floats, turn: Rotation) -> None:
        move(self._session, arm, place, turn, self._link.value)
        self._show_targets()
        self._message = "Recording." if self._recording else self._message

    def _grip(self, arm: int, as_ticked: bool) -> None:
        closed = self._session.closed
        now = self._closed[arm].value if as_ticked else not closed[arm]
        self._session.grip(
            [now if own == arm or self._link.value != ALONE else was for own, was in enumerate(closed)]
        )
        self._show_targets()

    def _withdraw(self) -> None:
        self._session.withdraw()
        self._show_targets()

    def _restart(self, recording: bool, message: str, later: int = 0) -> None:
        self._session.lay_out(self._session.plan.index + later)
        self._recording, self._message = recording, message
        self._load()

    def _next_layout(self) -> None:
        if not self._recording:
            self._restart(False, "This is another layout.", 1)

    def _undo(self) -> None:
        self._report("Going back.")
        self._session.undo()
        self._message = "Undone. Still recording." if self._recording else "Undone."
        self._load()

    def _confirm(self) -> None:
        if not self._recording:  # It was pressed twice.
            return
        self._report("Replaying it at an even pace.")
        try:
            rollout = self._session.confirm(self._instruction.value, self._recordings.keep)
        except FellShort as error:
            self._message = f"{error} You can go on, undo or discard."
            self._load()
        else:
            self._writer.kept += 1
            seconds = len(rollout.state) / self._session.job.schema.fps
            self._restart(False, f"Kept, as {seconds:.1f} s. This is the next layout.", 1)
