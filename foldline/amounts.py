"""Estimates in words, to two figures."""


def duration(seconds: float) -> str:
    """Such as `3.5 min`."""
    return _two_figures(seconds, [(86400, "days"), (3600, "h"), (60, "min"), (1, "s")])


def disk_space(size: float) -> str:
    """Of so many bytes."""
    return _two_figures(size, [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")])


def _two_figures(value: float, units: list[tuple[float, str]]) -> str:
    size, name = next((unit for unit in units if value >= unit[0]), units[-1])
    return f"{float(f'{value / size:.2g}'):g} {name}"
