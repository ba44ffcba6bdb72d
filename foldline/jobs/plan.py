"""The plan for one attempt. It depends on the seed and its index, and on nothing that ran before."""

import enum

import numpy as np

from foldline.jobs.recipe import Recipe
from foldline.settings import Settings
from foldline.sim1.render import Look, draw_look
from foldline.sim1.rigs import describe_rig
from foldline.sim1.scene import Towel, draw_towel


class Stream(enum.IntEnum):
    """Each has random numbers of its own, so that changing the look does not change the motion."""

    TOWEL = 0
    MOTION = 1
    LOOK = 2
    INSTRUCTION = 3
    STYLE = 4


class Plan(Settings):
    """What one attempt starts from."""

    index: int
    seed: int
    towel: Towel
    look: Look
    instruction: str


def random_numbers(seed: int, index: int, stream: Stream) -> np.random.Generator:
    """The generator for one part of one attempt."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index, int(stream))))


def plan_attempt(recipe: Recipe, index: int) -> Plan:
    """Draw attempt `index` of a resolved recipe."""
    towel, look, words = (
        random_numbers(recipe.seed, index, stream)
        for stream in (Stream.TOWEL, Stream.LOOK, Stream.INSTRUCTION)
    )
    return Plan(
        index=index,
        seed=recipe.seed,
        towel=draw_towel(recipe.scene, recipe.cloth, describe_rig(recipe.rig).workspace, towel),
        look=draw_look(recipe.look, look),
        instruction=recipe.instructions[words.integers(len(recipe.instructions))],
    )
