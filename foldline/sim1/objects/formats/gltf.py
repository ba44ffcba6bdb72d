"""glTF 2 and GLB, through trimesh, which is handed bytes and so can open nothing itself."""

import base64
import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
import trimesh

from foldline import limits
from foldline.errors import BadInput
from foldline.sim1.objects.formats.soup import Soup, cut_short, from_polygons

_VALUES_A_FACE = 12  # Its indices, and its share of normals, colours and UVs


def read_gltf(path: Path) -> Soup:
    """Every mesh in the default scene, where its node puts it. Images are not opened."""
    tree, binary = _unpacked(path.read_bytes())
    for extension in tree.get("extensionsRequired", []):
        if "compression" in extension or "quantization" in extension:
            raise BadInput(f"its geometry is packed with {extension}. Export it without compression.")
    _check_size(tree)
    buffers: dict[str, bytes] = {}
    for number, buffer in enumerate(tree.get("buffers", [])):
        data = _fetched(buffer["uri"], path.parent) if "uri" in buffer else binary
        if len(data) < buffer["byteLength"]:
            raise cut_short(f"a buffer holds {len(data)} of its {buffer['byteLength']} bytes")
        buffer["uri"] = str(number)
        buffers[buffer["uri"]] = data
        limits.MESH_FILE.check(sum(map(len, buffers.values())))
    # trimesh keeps texture coordinates only along with a material, but always keeps custom attributes.
    for primitive in (primitive for mesh in tree.get("meshes", []) for primitive in mesh["primitives"]):
        if "TEXCOORD_0" in primitive["attributes"]:
            primitive["attributes"]["_UV"] = primitive["attributes"]["TEXCOORD_0"]
    text = io.BytesIO(json.dumps(tree).encode())
    scene = trimesh.load_scene(text, file_type="gltf", resolver=buffers, skip_materials=True, process=False)

    parts = [Soup(points=np.empty((0, 3)), faces=np.empty((0, 3), np.int64), uv=np.empty((0, 3, 2)))]
    for node in sorted(scene.graph.nodes_geometry, key=str):
        transform, name = scene.graph[node]
        parts.append(_placed(scene.geometry[name], transform))
    starts = np.cumsum([0, *(len(part.points) for part in parts[:-1])])
    return Soup(
        points=np.vstack([part.points for part in parts]),
        faces=np.vstack([part.faces + start for part, start in zip(parts, starts, strict=True)]),
        uv=np.vstack([part.uv for part in parts]),
    )


def _check_size(tree: dict[str, Any]) -> None:
    """A small file can repeat a mesh at many nodes, or declare arrays of zeros that it does not store."""
    counts = [max(int(accessor["count"]), 0) for accessor in tree.get("accessors", [])]

    def size(primitive: dict[str, Any]) -> int:
        vertices = counts[primitive["attributes"]["POSITION"]] if "POSITION" in primitive["attributes"] else 0
        return max(vertices, counts[primitive["indices"]] // 3 if "indices" in primitive else 0)

    sizes = [sum(map(size, mesh["primitives"])) for mesh in tree.get("meshes", [])]
    placed = sum(sizes[node["mesh"]] for node in tree.get("nodes", []) if "mesh" in node)
    limits.MESH_FACES.check(max(placed, sum(sizes), sum(counts) // _VALUES_A_FACE))
    limits.MESH_FILE.check(sum(max(view["byteLength"], 0) for view in tree.get("bufferViews", [])))


def _unpacked(data: bytes) -> tuple[dict[str, Any], bytes]:
    """The JSON tree, and a GLB's binary chunk."""
    if not data.startswith(b"glTF"):
        if data.lstrip().startswith(b"{") and data.count(b"{") > data.count(b"}"):
            raise cut_short("its JSON has no end")
        return json.loads(data), b""
    if len(data) < 20 or len(data) < struct.unpack_from("<I", data, 8)[0]:
        raise cut_short("it holds fewer bytes than its header promises")
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    return json.loads(data[20:end]), data[end + 8 :]


def _fetched(uri: str, folder: Path) -> bytes:
    if uri.startswith("data:"):
        return base64.b64decode(uri.partition(",")[2])
    if urlsplit(uri).scheme or not (file := (folder / unquote(uri)).resolve()).is_relative_to(
        folder.resolve()
    ):
        raise BadInput(f"its geometry is in '{uri}', outside its own folder. Export it as one .glb file.")
    if not file.is_file():
        raise BadInput(f"its geometry is in '{uri}', which is missing. Copy that file too, or export a .glb.")
    limits.MESH_FILE.check(file.stat().st_size)
    return file.read_bytes()


def _placed(geometry: Any, transform: np.ndarray) -> Soup:
    points = np.asarray(geometry.vertices, np.float64) @ transform[:3, :3].T + transform[:3, 3]
    faces, uv = np.empty((0, 3), np.int64), np.full((len(points), 2), np.nan)
    if isinstance(geometry, trimesh.Trimesh):
        faces = np.asarray(geometry.faces, np.int64)[:, :: -1 if np.linalg.det(transform) < 0 else 1]
        uv = np.asarray(geometry.vertex_attributes.get("_UV", uv), np.float64)
    return from_polygons(
        points, faces.ravel(), np.full(len(faces), 3), uv.take(faces.ravel(), 0, mode="clip")
    )
