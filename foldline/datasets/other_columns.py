"""The columns of a state or an action that are no joint: derived if the recordings bear that out, or dropped.

Otherwise a policy could tell synthetic episodes from real ones by such a column.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from foldline.datasets.episode import ENVIRONMENT, Dataset, Episode, Schema, spaced_episodes
from foldline.datasets.joint_map import DerivedColumn, JointColumn, action_column, velocity
from foldline.errors import BadInput, unknown_name

_MOST_EPISODES = 500
_MOST_ERROR = 0.05  # Of a velocity's root mean square


def find_derived(dataset: Dataset, joints: Sequence[JointColumn]) -> tuple[DerivedColumn, ...]:
    """The other columns that never change, and the state's that are a joint's velocity."""
    schema, others = dataset.schema, _others(dataset.schema, joints)
    if not any(others.values()):
        return ()
    episodes, found = spaced_episodes(dataset, _MOST_EPISODES), []
    rates = {
        (entry.column, difference): np.concatenate(
            [
                velocity(e.state[:, schema.state_names.index(entry.column)], e.time, difference)
                for e in episodes
            ]
        )
        for entry in (joints if others["state"] else ())
        for difference in ("backward", "central", "forward")
    }
    for feature, columns in others.items():
        rows = np.concatenate([getattr(episode, feature) for episode in episodes]).astype(np.float64)
        for column in columns:
            values = rows[:, getattr(schema, f"{feature}_names").index(column)]
            if np.ptp(values) == 0:
                found.append(DerivedColumn(feature=feature, column=column, value=values[0]))
            elif feature == "state":
                fits = [
                    (float(np.linalg.norm(values - scale * rate) / np.linalg.norm(values)), scale, key)
                    for key, rate in rates.items()
                    if (power := rate @ rate) > 0 and np.isfinite(scale := float(values @ rate / power))
                ]
                # Joints may move in step, and then the one in the same units is meant.
                good = [fit for fit in fits if fit[0] < min(_MOST_ERROR, 2 * min(fits)[0] + 1e-4)]
                if good:
                    _, scale, (joint, difference) = min(good, key=lambda fit: abs(fit[1] - 1))
                    rule = {"velocity_of": joint, "scale": float(f"{scale:.5g}"), "difference": difference}
                    found.append(DerivedColumn.model_validate({"feature": feature, "column": column} | rule))
    return tuple(found)


def without_underived(
    schema: Schema, joints: Sequence[JointColumn], derived: Sequence[DerivedColumn]
) -> tuple[Schema, list[str]]:
    """The schema with only the joints and the `derived` columns, and sentences on the latter."""
    others, notes = _others(schema, joints), []
    for entry in derived:
        if entry.column not in others[entry.feature]:
            unknown = unknown_name(f"{entry.feature} column", entry.column, others[entry.feature])
            raise BadInput(f"reference.derived has each column that is no joint, once: {unknown}")
        others[entry.feature].remove(entry.column)
        measured = [joint.column for joint in joints] if entry.feature == "state" else []
        if entry.velocity_of is not None and entry.velocity_of not in measured:
            raise BadInput(f"reference.derived: {unknown_name('velocity_of', entry.velocity_of, measured)}")
    for meaning, moves in (("are their joints' velocities", True), ("keep their one recorded value", False)):
        if names := dict.fromkeys(e.column for e in derived if (e.velocity_of is not None) == moves):
            notes.append(f"In synthetic episodes, these columns {meaning}: {', '.join(names)}.")
    kept = replace(
        schema,
        state_names=tuple(name for name in schema.state_names if name not in others["state"]),
        action_names=tuple(name for name in schema.action_names if name not in others["action"]),
    )
    return kept, notes


def columns_left_out(recorded: Schema, kept: Schema) -> list[str]:
    """A sentence for the state, and one for the action, if `kept` lacks some of its columns."""
    pairs = {
        "observation.state": (recorded.state_names, kept.state_names),
        "action": (recorded.action_names, kept.action_names),
    }
    return [
        f"These columns of {feature} are left out of real and synthetic episodes alike, because Foldline "
        f"cannot simulate them: {', '.join(name for name in before if name not in after)}."
        for feature, (before, after) in pairs.items()
        if set(after) < set(before)
    ]


def with_columns(episode: Episode, recorded: Schema, kept: Schema) -> Episode:
    """An episode of the schema `recorded`, with only the state's and the action's columns that `kept` has."""
    if (recorded.state_names, recorded.action_names) == (kept.state_names, kept.action_names):
        return episode
    return replace(
        episode,
        state=episode.state[:, [recorded.state_names.index(name) for name in kept.state_names]],
        action=episode.action[:, [recorded.action_names.index(name) for name in kept.action_names]],
        # This may repeat the whole state.
        extras={key: episode.extras[key] for key in episode.extras if key != ENVIRONMENT},
    )


def _others(schema: Schema, joints: Sequence[JointColumn]) -> dict[Literal["state", "action"], list[str]]:
    measured = {entry.column for entry in joints}
    commanded = {action_column(entry, schema, len(joints)) for entry in joints}
    return {
        "state": [name for name in schema.state_names if name not in measured],
        "action": [name for name in schema.action_names if name not in commanded],
    }
