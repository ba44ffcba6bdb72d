"""Models from the optional `mujoco-menagerie` package, which downloads each one once, into its own cache."""

from pathlib import Path

from foldline.errors import BadInput, unknown_name


def fetch(robot: str, file: str, key: str) -> Path:
    """One of a robot's files, or its usual model if `file` is empty. `key` is what asked for it."""
    try:
        import mujoco_menagerie
    except ImportError as error:
        raise BadInput(
            f"{key}: MuJoCo Menagerie's package is not installed. Run `pip install mujoco-menagerie`, "
            "or give the path of the model."
        ) from error
    if robot not in mujoco_menagerie.names():
        raise BadInput(f"{key}: {unknown_name('Menagerie robot', robot, mujoco_menagerie.names())}")
    found = mujoco_menagerie.get(robot)
    entry = file.removesuffix(".xml") or found.default_model
    if entry not in found.entry_names:
        raise BadInput(f"{key}: {unknown_name(f'model of {robot}', entry, found.entry_names)}")
    try:
        path = Path(found.xml(entry))
    except (mujoco_menagerie.MenagerieError, OSError) as error:
        raise BadInput(
            f"{key}: Menagerie's {robot} could not be fetched ({error}). Check the connection, "
            "or give the path of the model."
        ) from error
    if not path.is_file():
        raise BadInput(f"{key}: Menagerie's {path} is missing. Check MENAGERIE_ROOT, or clear its cache.")
    return path
