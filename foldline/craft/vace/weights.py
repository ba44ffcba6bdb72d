"""Finding the pretrained weights, and checking that loading them runs nothing."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from foldline.craft.vace_settings import VaceSettings
from foldline.datasets import is_hub_id
from foldline.errors import BadInput, how_to_install
from foldline.storage.files import read_json

_EXTRA = ("transformers", "accelerate", "ftfy")
_INDEX = "model_index.json"
_NETWORKS = ("text_encoder", "vae", "transformer", "transformer_2")
_SAMPLE_BYTES = 2**16
_REMEDY = (
    f"Set craft.vace.weights to a folder in diffusers' layout, or a Hub id such as {VaceSettings().weights}."
)


def check_installed() -> None:
    """Refuse to start without the `pretrained` extra."""
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise BadInput(
            f"The vace back end needs packages that are not installed ({', '.join(missing)}). "
            + how_to_install("pretrained")
        )


def own_folder(settings: VaceSettings) -> Path | None:
    """The folder that the settings name, or None if they name a Hub id."""
    return None if is_hub_id(settings.weights) else Path(settings.weights).expanduser()


def find_weights(settings: VaceSettings) -> Path:
    """The folder, downloaded first if need be."""
    if folder := own_folder(settings):
        return folder
    import huggingface_hub

    def fetch(*patterns: str) -> Path:
        try:
            return Path(
                huggingface_hub.snapshot_download(
                    settings.weights, revision=settings.revision or None, allow_patterns=list(patterns)
                )
            )
        except Exception as error:  # The types depend on which HTTP library this version of the client uses.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise BadInput(
                f"{settings.weights}: there is no such folder, and the Hugging Face Hub did not supply it "
                f"({cause}). Check craft.vace.weights and the connection."
            ) from error

    # The index comes first, so that the wrong model costs a kilobyte and not tens of gigabytes.
    parts = _listed_networks(fetch(_INDEX), settings.weights)
    wanted = [f"{part}/*.{suffix}" for part in parts for suffix in ("json", "safetensors")]
    return fetch(_INDEX, "scheduler/*.json", "tokenizer/*.json", "tokenizer/*.model", *wanted)


def networks(folder: Path) -> list[str]:
    """The names of the networks in `folder`, each of which is there as safetensors."""
    if not folder.is_dir():
        raise BadInput(f"{folder}: there is no such folder of weights. {_REMEDY}")
    parts = _listed_networks(folder, str(folder))
    for part in parts:
        if not any((folder / part).glob("*.safetensors")):
            raise BadInput(
                f"{folder / part}: there is no .safetensors file here. Other formats can run code as they "
                "load, so they are not read. Download the weights again, as safetensors."
            )
    return parts


def _listed_networks(folder: Path, name: str) -> list[str]:
    if not (folder / _INDEX).is_file():
        raise BadInput(f"{name}: this has no {_INDEX}. {_REMEDY}")
    index = read_json(folder / _INDEX)
    if index.get("_class_name") != "WanVACEPipeline":
        raise BadInput(f"{name}: this is a {index.get('_class_name')}, and not a WanVACEPipeline. {_REMEDY}")
    second = index.get("transformer_2")
    return list(_NETWORKS if isinstance(second, list) and any(second) else _NETWORKS[:-1])


def weights_fingerprint(folder: Path) -> str:
    """Of each network file's name, size and end. Reading all of them would take minutes."""
    digest = hashlib.sha256()
    for part in networks(folder):
        for path in sorted((folder / part).glob("*.safetensors")):
            size = path.stat().st_size
            with path.open("rb") as file:
                file.seek(max(size - _SAMPLE_BYTES, 0))
                digest.update(f"{part}/{path.name} {size}".encode() + file.read())
    return digest.hexdigest()
