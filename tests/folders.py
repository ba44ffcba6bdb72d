"""Comparing folders byte for byte."""


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flat_contents(folder):
    """Fails where the folder is missing or holds another, even an empty one."""
    return {path.name: path.read_bytes() for path in folder.iterdir()}
