"""The descriptors of whatever a user names: a run, a LeRobot folder, a Hub id or a table."""

from dataclasses import dataclass, replace

from foldline.alignment import Descriptors, Layout, describe
from foldline.datasets import Dataset, is_table, open_dataset, read_table
from foldline.errors import BadInput
from foldline.jobs.columns import joint_map_for
from foldline.jobs.describing.on_rig import describe_on_rig
from foldline.jobs.recipe import Recipe
from foldline.jobs.reference import Split, fingerprint, subset
from foldline.settings import Progress
from foldline.sim1.rigs import Rig


@dataclass(frozen=True, kw_only=True, eq=False)
class Described:
    """One side of a comparison."""

    descriptors: Descriptors
    simulated: bool = False
    notes: tuple[str, ...] = ()


def describe_source(
    source: str, recipe: Recipe | None = None, split: Split | None = None, progress: Progress | None = None
) -> Described:
    """Describe a source. If `split` is of this data, only its scoring episodes are described."""
    if is_table(source):
        return Described(descriptors=Descriptors.from_table(read_table(source)))
    dataset = open_dataset(source)
    if split and split.fingerprint == fingerprint(dataset.episodes):
        if not split.scoring:
            raise BadInput(
                f"{source}: all of it was used for fitting. Record more episodes to score against."
            )
        note = (
            f"{len(split.scoring)} of its {len(dataset.episodes)} episodes are scored here. "
            "The others were set aside for fitting."
        )
        dataset = replace(subset(dataset, split.scoring), warnings=(*dataset.warnings, note))
    return describe_dataset(dataset, recipe, progress)


def describe_dataset(
    dataset: Dataset, recipe: Recipe | None = None, progress: Progress | None = None
) -> Described:
    """Describe every episode, in physical units if a recipe gives the rig."""
    notes = list(dataset.warnings)
    if recipe:
        rig = Rig(recipe.rig, recipe.setup.model_copy(update={"meshes": None}))
        joint_map, guesses = joint_map_for(dataset, recipe.reference.joints, rig)
        episodes, total = map(joint_map.to_rig, dataset.episodes), len(dataset.episodes)
        descriptors = describe_on_rig(episodes, rig, progress and (lambda done, _: progress(done, total)))
        notes += guesses
    else:
        descriptors = describe(dataset.episodes, Layout.from_schema(dataset.schema), progress)
    simulated = any(episode.provenance.get("simulated") is True for episode in dataset.episodes)
    return Described(descriptors=descriptors, simulated=simulated, notes=tuple(notes))
