"""What a user adds to the built-in descriptors."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from foldline.alignment.descriptors.custom import OwnDescriptors, load_descriptors
from foldline.alignment.descriptors.embeddings import Embedder
from foldline.datasets import read_text
from foldline.errors import BadInput
from foldline.jobs.recipes.recipe import Recipe
from foldline.settings import Settings


class Extras(Settings):
    """Options of one side of a comparison. For the first two, None takes the recipe's and "" takes none."""

    descriptors: Path | str | None = None
    """A Python file with a `describe(episode)`. That file is run."""
    embeddings: Path | str | None = None
    """A DINOv2 model, by Hub id or folder."""
    table: Path | str | None = None
    """A table of more descriptors, joined by episode."""
    cache: bool = True

    def over(self, recipe: Recipe | None) -> Self:
        """With the recipe's choice wherever this makes none."""
        unset = [key for key in ("descriptors", "embeddings") if getattr(self, key) is None]
        return self.model_copy(update={key: getattr(recipe.alignment, key) for key in unset if recipe})


@dataclass(frozen=True, kw_only=True)
class Additions:
    """The extras that look at episodes. It holds the file's text, so it can be sent to another machine."""

    file: str = ""
    source: str = ""
    model: str = ""

    @classmethod
    def of(cls, wanted: Extras | Recipe) -> Self:
        """Read the user's file and check it, which runs it."""
        extras = Extras().over(wanted) if isinstance(wanted, Recipe) else wanted
        file, model = (_expanded(name) for name in (extras.descriptors, extras.embeddings))
        if file and not file.lower().endswith(".py"):
            raise BadInput(
                f"{file}: descriptors of your own come from a Python file. "
                "Give a table with --synthetic-table or --reference-table."
            )
        additions = cls(file=file, source=read_text(file) if file else "", model=model)
        additions.own()
        return additions

    def own(self) -> OwnDescriptors | None:
        """The user's file, loaded once in each process."""
        return load_descriptors(self.file, self.source) if self.file else None

    def embedder(self) -> Embedder | None:
        """The model, loaded once in each process. Only this imports torch."""
        return _embedder(self.model) if self.model else None


def without_code(recipe: Recipe) -> tuple[Recipe, list[str]]:
    """A recipe that was found beside some data and not named by the user, made safe to describe with."""
    if not (file := recipe.alignment.descriptors):
        return recipe, []
    alignment = recipe.alignment.model_copy(update={"descriptors": ""})
    note = f"The run's own descriptors are left out. If you trust {file}, give it with --descriptors."
    return recipe.model_copy(update={"alignment": alignment}), [note]


def _expanded(name: Path | str | None) -> str:
    text = str(name or "").strip()
    return str(Path(text).expanduser()) if text.startswith("~") else text


@functools.lru_cache(maxsize=1)
def _embedder(model: str) -> Embedder:
    return Embedder(model)
