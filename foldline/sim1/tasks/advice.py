"""What to change when attempts are rejected."""

from collections import Counter
from collections.abc import Iterable, Mapping

from foldline.sim1.tasks.task import REASONS

_PLACE = "scene.x and scene.y"
_BASES = "setup.left_base and setup.right_base, or setup.base"
_SLOWER = "raise motion.duration, or motion.demos.slowness with demonstrations"
_SIZE = "Check scene.width and scene.length against the real object"

REMEDIES = {
    "out_of_reach": f"Bring the object nearer with {_PLACE}, or check {_BASES}.",
    "joint_limit": f"Widen setup.limits if the real joint goes further, or move the object with {_PLACE}.",
    "seam_jump": f"Check the object's place in {_PLACE}, or {_SLOWER}.",
    "too_fast": f"Raise most_speed in the rig file if the real joint is faster, or {_SLOWER}.",
    "hit_arm": "Check the distance between setup.left_base and setup.right_base, or raise scene.width.",
    "hit_table": f"Check z in {_BASES}, or raise motion.pitch_deg.",
    "hit_prop": "Move it in scene.props, or raise motion.lift.",
    "unstable": f"Check the units of cloth.material or rope.material, or {_SLOWER}.",
    "off_table": f"Move the object inwards with {_PLACE}, or enlarge setup.table.",
    "already_done": "For a rope, raise scene.waviness_deg, or lower rope.bending.",
    "still_held": "Raise motion.opening. With demonstrations, check the grippers in reference.joints.",
    "untouched": f"Check {_PLACE}. With demonstrations, check the grippers in reference.joints.",
    "missed_grasp": f"Raise motion.opening, or check z in {_BASES}.",
    "crossed": f"Raise cloth.vertices or rope.vertices, or {_SLOWER}.",
    "overstretched": f"{_SIZE}, or raise cloth.weft and cloth.warp, or rope.stretch.",
    "slipped": f"{_SIZE}, or raise setup.grip_force, cloth.finger_friction or rope.finger_friction.",
    "crumpled": f"Raise cloth.bending or cloth.table_friction, or {_SLOWER}.",
    "not_folded": f"{_SIZE}, or lower cloth.bending.",
    "misaligned": f"{_SIZE}, or lower motion.lift or motion.sway.",
    "sleeves_out": "Lower cloth.bending, or raise scene.width.",
    "not_flat": "Lower cloth.bending, or raise cloth.table_friction.",
    "not_straight": "Lower rope.rest_curvature, or check scene.width against the rope's length.",
    "wrong_side": "Lower rope.bending or scene.waviness_deg, or raise scene.width.",
    "wrong_shape": "Narrow cloth.bending or rope.bending, or raise shape_tolerance in the task's file.",
    "wrong_place": "Narrow cloth.table_friction or rope.table_friction.",
    "crashed": "Its error is under set_aside in summary.json. If memory ran out, lower --workers.",
}
"""For each of `REASONS`, the settings that bear on it most."""

_OWN_REASON = "The judge_shape of the file that the recipe's task names gives this reason."


def advise(verdicts: Iterable[tuple[str | None, str]]) -> dict[str, str]:
    """By reason, the commonest first. Each verdict is a reason or None, and its `Rollout.at_fault`."""
    faults: dict[str, Counter[str]] = {}
    for reason, at_fault in verdicts:
        if reason:
            faults.setdefault(reason, Counter())[at_fault] += 1
    ordered = sorted(faults, key=lambda reason: -faults[reason].total())
    return {reason: _advice(reason, faults[reason]) for reason in ordered}


def advice_lines(advice: Mapping[str, str]) -> list[str]:
    """What `advise` gave, to print below the counts."""
    return [f"  {reason}: {text}" for reason, text in advice.items()]


def _advice(reason: str, faults: Counter[str]) -> str:
    if reason not in REASONS:
        return _OWN_REASON
    meaning = f"{REASONS[reason].capitalize()}."
    return f"{next((fault for fault, _ in faults.most_common() if fault), meaning)} {REMEDIES[reason]}"
