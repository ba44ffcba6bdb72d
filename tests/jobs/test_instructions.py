from collections import Counter
from dataclasses import replace

import pytest

from foldline.datasets import open_dataset, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.reporting.compare import compare
from foldline.jobs.resolve import resolve
from foldline.real2sim.instructions import in_proportion, in_turn, is_among
from foldline.real2sim.reference import Reference


def retold(lab, texts, *changes):
    """The recipe, for the recordings as real ones with these instructions in turn."""
    recorded = open_dataset(lab / "recordings")
    episodes = [
        replace(one, task=texts[n % len(texts)], provenance={}) for n, one in enumerate(recorded.episodes)
    ]
    write_lerobot(lab / "retold", recorded.schema, episodes)
    return read_recipe(lab / "recipe.toml", [f"reference.path={lab / 'retold'}", *changes])


def instructions(recipe):
    return set(resolve(recipe, Reference.named_by(recipe.reference), learn=False)[0].recipe.instructions)


@pytest.mark.parametrize(
    ("texts", "changes", "expected"),
    [
        (["tidy the cable"], [], {"tidy the cable"}),
        (["tidy the cable", "Tidy the cable."], ["instructions=[]"], {"tidy the cable", "Tidy the cable."}),
        (["tidy the cable"], ["instructions=['mine']"], {"mine"}),
        ([""], [], {"Straighten the rope."}),
        (["tidy the cable", "wipe"], ["reference.instructions=['*CABLE']"], {"tidy the cable"}),
    ],
)
def test_synthetic_episodes_take_the_references_instructions(released, texts, changes, expected):
    assert instructions(retold(released, texts, *changes)) == expected


def test_several_tasks_are_listed_and_only_the_chosen_one_is_used(released, command):
    recipe = retold(released, ["tidy the cable", "tidy the cable", "wipe the table"])
    with pytest.raises(BadInput, match=r"several tasks: 'tidy the cable' \(8\), 'wipe the table' \(4\)"):
        instructions(recipe)
    with pytest.raises(BadInput, match="no episode has the instruction 'fold'"):
        instructions(retold(released, ["tidy the cable"], "reference.instructions=['fold']"))

    recipe = retold(released, ["tidy", "tidy", "wipe"], "reference.instructions=['tidy']")
    split, chosen = Reference.named_by(recipe.reference).split, {str(n) for n in range(12) if n % 3 < 2}
    assert {*split.fitting, *split.scoring} == chosen
    assert set(compare(str(released / "run/dataset"), recipe.reference.path, recipe).real.episodes) < chosen


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("Fold the  towel.", True),
        ("fold", False),
        ("fold*", True),
        ("*the*", True),
        ("*towel*fold", False),
        ("*", True),
    ],
)
def test_a_pattern_is_the_whole_instruction_unless_it_has_a_star(pattern, expected):
    assert is_among("fold the towel", [pattern]) == expected


def test_wordings_keep_their_proportions():
    texts = in_proportion(["a"] * 30 + ["b"] * 10 + [""] * 5)
    assert texts == ("a", "a", "a", "b")
    assert Counter(in_turn(texts, number) for number in range(100))["b"] == pytest.approx(25, abs=2)
