"""`foldline coverage`: where synthetic episodes stop resembling real ones."""

from typing import Annotated

import typer

from foldline.cli.comparing import (
    Embeddings,
    NoCache,
    Out,
    OwnDescriptors,
    Real,
    RealTable,
    RecipeFile,
    Stress,
    Synthetic,
    SyntheticTable,
    check_fail_under,
    write_comparison,
)
from foldline.errors import FellShort


def coverage(
    synthetic: Synthetic,
    reference: Real,
    out: Out,
    recipe: RecipeFile = None,
    fail_under: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Exit with 1 if coverage is below this, from 0 to 1."),
    ] = None,
    stress: Stress = None,
    descriptors: OwnDescriptors = None,
    embeddings: Embeddings = None,
    synthetic_table: SyntheticTable = None,
    reference_table: RealTable = None,
    no_cache: NoCache = False,
) -> None:
    """Report how much of the real data the synthetic data covers, and name the gaps."""
    check_fail_under(fail_under)
    found = write_comparison(
        synthetic,
        reference,
        out,
        recipe,
        weights=False,
        stress=stress,
        descriptors=descriptors,
        embeddings=embeddings,
        tables=(synthetic_table, reference_table),
        cache=not no_cache,
    ).coverage
    if fail_under is None:
        return
    if found is None:
        raise FellShort("There are too few rollouts to measure coverage, so --fail-under is not met.")
    if found.value < fail_under:
        raise FellShort(f"Coverage is {found.value:.1%}, under the {fail_under:.1%} that was asked for.")
