"""Noticing that two sides are in different units when their headers do not say so."""

import numpy as np

from foldline.alignment.arrays import Floats, is_constant, mean_of_known, sd_of_known
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.wording import counted
from foldline.errors import BadInput

_FACTORS = {
    180 / np.pi: "degrees and radians",
    100.0: "centimetres and metres, or percentages and fractions",
    2048 / np.pi: "servo ticks and radians",
    1000.0: "millimetres and metres, or milliseconds and seconds",
}
_LEAST_FACTOR = 30


def foreign_units(columns: tuple[Descriptor, ...], synthetic: Floats, real: Floats) -> list[str]:
    """Name descriptors whose size and spread both differ by one large factor. If most do, refuse."""
    found = _suspects(columns, synthetic, real)[0]
    return [f"Check the units: {text}. The figures here take them as given." for text in found.values()]


def surely_foreign(columns: tuple[Descriptor, ...], synthetic: Floats, real: Floats) -> dict[Descriptor, str]:
    """Those whose factor is that between two common units, each with a clause that says so."""
    found, familiar = _suspects(columns, synthetic, real)
    # Noise and lag truly do differ a hundredfold.
    return {column: found[column] for column in familiar if column.family != "sensors"}


def _suspects(
    columns: tuple[Descriptor, ...], synthetic: Floats, real: Floats
) -> tuple[dict[Descriptor, str], list[Descriptor]]:
    counts = np.isfinite(real).sum(axis=0)
    sizes = [np.sqrt(mean_of_known(side**2)) for side in (synthetic, real)]
    spreads = [sd_of_known(side) for side in (synthetic, real)]
    beyond = ~((real >= np.fmin.reduce(synthetic)) & (real <= np.fmax.reduce(synthetic))).any(axis=0)
    flat, found, familiar = is_constant(real), dict[Descriptor, str](), list[Descriptor]()
    for n in np.flatnonzero(~is_constant(synthetic) & (sizes[1] > 0)):
        factor = sizes[1][n] / sizes[0][n]
        larger = max(factor, 1 / factor)
        nearest = min(_FACTORS, key=lambda known: abs(np.log(larger / known)))
        error = abs(np.log(larger / nearest))
        if counts[n] < 3:  # There is no spread to go by.
            suspect = beyond[n] and (error < 0.25 or (counts > 0).sum() > 2)
        else:
            suspect = not flat[n] and abs(np.log(spreads[1][n] / spreads[0][n] / factor)) <= np.log(3)
        if suspect and larger >= _LEAST_FACTOR:
            found[columns[n]] = (
                f"real values of {columns[n].name} are about {float(f'{larger:.2g}'):g} times "
                f"{'larger' if factor > 1 else 'smaller'} than synthetic ones"
                + (f", as between {_FACTORS[nearest]}" if error < 0.25 else "")
            )
            familiar += [columns[n]] if error < 0.25 else []
    shared = [column for column, count in zip(columns, counts, strict=True) if count]
    joints = [column for column in shared if column.family == "joints"]
    # Tips and grasps are worked out from the joints, so wrong units there spoil them too.
    for among, share in ((shared, 1 / 2), (joints if len(joints) >= 6 else [], 1 / 3)):
        if len(wrong := [found[column] for column in among if column in found]) > share * len(among):
            raise BadInput(
                f"the units seem to differ in {len(found)} of {counted(len(shared), 'descriptor')}: "
                f"{wrong[0]}. Convert one side to the other's units. "
                "For a dataset, correct `reference.joints` in a recipe."
            )
    return found, familiar
