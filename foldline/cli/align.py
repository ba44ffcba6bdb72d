"""`foldline align`: weights that bring synthetic episodes closer to real ones."""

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
    write_comparison,
)


def align(
    synthetic: Synthetic,
    reference: Real,
    out: Out,
    recipe: RecipeFile = None,
    stress: Stress = None,
    descriptors: OwnDescriptors = None,
    embeddings: Embeddings = None,
    synthetic_table: SyntheticTable = None,
    reference_table: RealTable = None,
    no_cache: NoCache = False,
) -> None:
    """Weigh synthetic episodes towards the real ones, and write weights.csv beside the report."""
    write_comparison(
        synthetic,
        reference,
        out,
        recipe,
        weights=True,
        stress=stress,
        descriptors=descriptors,
        embeddings=embeddings,
        tables=(synthetic_table, reference_table),
        cache=not no_cache,
    )
