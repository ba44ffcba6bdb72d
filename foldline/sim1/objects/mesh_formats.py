"""The triangles of OBJ, PLY, glTF and USD files, with no repairs. trimesh opens nothing itself."""

import base64
import io
import json
import re
import struct
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
import trimesh
from numpy.typing import ArrayLike
from trimesh.exchange.obj import load_obj
from trimesh.exchange.ply import load_ply

from foldline import limits
from foldline.errors import BadInput, how_to_install, unknown_name
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.triangles import Indices, triangulate

_VALUES_A_FACE = 12  # Its indices, and its share of normals, colours and UVs


@dataclass(frozen=True, kw_only=True, eq=False)
class Soup:
    """Triangles whose indices are in range. Nothing else about them is known."""

    points: Floats
    """[V, 3] in the file's units."""
    faces: Indices
    """[F, 3]."""
    uv: Floats
    """[F, 3, 2] texture coordinates, NaN where there are none."""
    metres: float | None = None
    """In one unit, if the file says."""


def read_soup(path: Path) -> Soup:
    """The file's triangles. Materials and images are not opened."""
    readers = {".obj": _read_obj, ".ply": _read_ply, ".gltf": _read_gltf, ".glb": _read_gltf}
    readers |= dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), _read_usd)
    if path.suffix.lower() not in readers:
        raise BadInput(unknown_name("mesh format", path.suffix, readers))
    if not path.is_file():
        raise BadInput("there is no such file. Check the path.")
    limits.MESH_FILE.check(path.stat().st_size)
    try:
        with np.errstate(all="ignore"):
            return readers[path.suffix.lower()](path)
    except BadInput:
        raise
    except OSError as error:
        raise BadInput(f"it cannot be read: {error.strerror}. Check its permissions.") from None
    except Exception as error:  # A damaged file can make trimesh raise anything.
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:100]}"
        raise BadInput(
            f"it is cut short or not a valid {path.suffix} file ({cause}). Export it again."
        ) from None


def _from_parts(vertices: ArrayLike, parts: list[Indices], uvs: list[Floats]) -> Soup:
    """Each of `parts` is [faces, corners], and has its texture coordinates in `uvs`."""
    corners = np.concatenate([np.empty(0, np.int64), *(part.ravel().astype(np.int64) for part in parts)])
    sizes = np.repeat(np.array([part.shape[1] for part in parts], np.int64), list(map(len, parts)))
    uv = np.vstack([np.empty((0, 2)), *(each.reshape(-1, 2) for each in uvs)])
    return _from_polygons(np.asarray(vertices, np.float64).reshape(-1, 3), corners, sizes, uv)


def _from_polygons(points: Floats, corners: Indices, sizes: Indices, uv: Floats) -> Soup:
    """`corners` [N] lists the vertices of polygons of these `sizes`, one after another. `uv` is [N, 2]."""
    if ((corners < 0) | (corners >= len(points))).any():
        raise _missing_vertex(len(points))
    limits.POLYGON.check(int(sizes.max(initial=0)))
    limits.MESH_FACES.check(max(len(points), len(sizes)))
    triangles = triangulate(np.nan_to_num(points, posinf=0, neginf=0)[corners], sizes)
    return Soup(points=points, faces=corners[triangles], uv=uv[triangles])


def _missing_vertex(count: int) -> BadInput:
    return BadInput(
        f"a face uses a vertex beyond the {count} that it has, so it is damaged or cut short. "
        "Export it again."
    )


def _cut_short(evidence: str) -> BadInput:
    return BadInput(f"it is cut short: {evidence}. Copy or export it again.")


def _read_obj(path: Path) -> Soup:
    """Every object and group in the file."""
    text = "\n" + path.read_text(encoding="utf-8-sig", errors="replace").replace("\\\n", " ").replace(
        "\t", " "
    )
    limits.MESH_FACES.check(max(text.count("\nv "), text.count("\nf ")))
    text = re.sub(r"#.*|(?<=\n) +", "", text)
    if (backwards := re.search(r"\nf [^\n]*-", text)) and text.find("\nv ", backwards.end()) > 0:
        raise BadInput("its faces count back between lists of vertices. Export it with absolute indices.")

    # trimesh cuts polygons into fans, which is wrong for concave ones, unless all of a material are alike.
    alike = defaultdict(list)
    for line in re.findall(r"\nf .*", text):
        alike[len(line.split()) - 1, len(line.replace("/", " ").split())].append(line)
    if not alike:
        return _from_parts(load_obj(io.StringIO(text), skip_materials=True).get("vertices", ()), [], [])
    if min(alike)[0] < 3:
        raise _cut_short("a face has fewer than three corners")
    limits.POLYGON.check(max(alike)[0])
    vertices = "".join(re.findall(r"\nv[tn]? .*", text))
    faces = "".join(f"\nusemtl {n}" + "".join(alike[key]) for n, key in enumerate(sorted(alike)))

    def parts(faces: str, *, whole: bool) -> list[dict[str, Any]]:
        loaded = load_obj(io.StringIO(vertices + faces), skip_materials=True, maintain_order=whole)
        return list(loaded["geometry"].values())[::-1]

    # Reading texture coordinates splits the vertices at their seams, so the surface is read without them.
    try:
        surface = parts(re.sub(r"/\S*", "", faces), whole=True)
    except IndexError:
        raise _missing_vertex(text.count("\nv ")) from None
    textured = parts(faces, whole=False) if "\nvt " in vertices else surface
    soup = _from_parts(surface[0]["vertices"], [p["faces"] for p in surface], list(map(_corner_uv, textured)))
    # OBJ has no counts to check, so this is the only sign of a cut between two numbers.
    if text.rpartition("\n")[2].strip() and len(np.unique(soup.faces)) < len(soup.points):
        raise _cut_short("its last line has no line end, and some vertices have no faces")
    return soup


def _read_ply(path: Path) -> Soup:
    """Text or binary."""
    data = path.read_bytes()
    header = data.partition(b"end_header")[0]
    counts = {name: int(n) for name, n in re.findall(rb"element +(vertex|face) +([0-9]+)", header)}
    limits.MESH_FACES.check(max(counts.values(), default=0))
    try:
        mesh = load_ply(io.BytesIO(data), fix_texture=False, skip_materials=True)
    except ValueError as error:
        if "unexpected length" not in str(error):
            raise
        raise BadInput(
            "it is cut short, or is a binary file whose faces differ in their number of corners. "
            "Export it again with triangles only, or as text."
        ) from None
    if not counts.get(b"face"):
        return _from_parts(mesh.get("vertices", ()), [], [])
    polygons = mesh["faces"]
    if isinstance(listed := mesh["metadata"]["_ply_raw"]["face"]["data"], dict):  # Not yet cut into fans
        polygons = listed.get("vertex_indices", listed.get("vertex_index"))
    if len(polygons) < counts[b"face"] or min(map(len, polygons)) < 3:
        raise _cut_short("it holds fewer faces than its header promises")
    if polygons.ndim == 2:
        textured = load_ply(io.BytesIO(data), skip_materials=True) if "visual" in mesh else mesh
        return _from_parts(mesh["vertices"], [polygons], [_corner_uv(textured)])
    parts = [np.array([polygon], np.int64) for polygon in polygons]
    return _from_parts(mesh["vertices"], parts, [_corner_uv(mesh | {"faces": part}) for part in parts])


def _corner_uv(mesh: dict[str, Any]) -> Floats:
    """[faces, corners, 2] of one of trimesh's loaded meshes."""
    uv = getattr(mesh.get("visual"), "uv", None)
    return np.full((*mesh["faces"].shape, 2), np.nan) if uv is None else np.asarray(uv)[mesh["faces"]]


def _read_gltf(path: Path) -> Soup:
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
            raise _cut_short(f"a buffer holds {len(data)} of its {buffer['byteLength']} bytes")
        buffer["uri"] = str(number)
        buffers[buffer["uri"]] = data
        limits.MESH_FILE.check(sum(map(len, buffers.values())))
    # trimesh keeps texture coordinates only along with a material, but always keeps custom attributes.
    for primitive in (primitive for mesh in tree.get("meshes", []) for primitive in mesh["primitives"]):
        if "TEXCOORD_0" in primitive["attributes"]:
            primitive["attributes"]["_UV"] = primitive["attributes"]["TEXCOORD_0"]
    text = io.BytesIO(json.dumps(tree).encode())
    scene = trimesh.load_scene(text, file_type="gltf", resolver=buffers, skip_materials=True, process=False)

    nodes = (scene.graph[node] for node in sorted(scene.graph.nodes_geometry, key=str))
    return _joined([_placed(scene.geometry[name], transform) for transform, name in nodes])


def _joined(parts: list[Soup]) -> Soup:
    parts = [Soup(points=np.empty((0, 3)), faces=np.empty((0, 3), np.int64), uv=np.empty((0, 3, 2))), *parts]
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
            raise _cut_short("its JSON has no end")
        return json.loads(data), b""
    if len(data) < 20 or len(data) < struct.unpack_from("<I", data, 8)[0]:
        raise _cut_short("it holds fewer bytes than its header promises")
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
    return _from_parts(points, [faces], [uv.take(faces, 0, mode="clip")])


def _read_usd(path: Path) -> Soup:
    """Every visible mesh on the stage, where it is at the first time."""
    try:
        from pxr import Tf, Usd, UsdGeom, UsdUtils
    except ImportError:
        raise BadInput(f"reading USD needs the package usd-core. {how_to_install('usd')}") from None
    _muted = UsdUtils.CoalescingDiagnosticDelegate()  # While it lives, USD prints no warnings of its own.
    try:
        stage = Usd.Stage.Open(str(path))
    except Tf.ErrorException:
        raise BadInput(f"it is cut short or not a valid {path.suffix} file. Export it again.") from None
    if errors := stage.GetCompositionErrors():
        cause = " ".join(str(errors[0]).split())
        raise BadInput(f"a part of it is missing: {cause} Copy that too, or export one flattened file.")
    time, parts, faces = Usd.TimeCode.EarliestTime(), [], 0
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        mesh = UsdGeom.Mesh(prim)
        if (
            not mesh
            or mesh.ComputeVisibility(time) == "invisible"
            or mesh.ComputePurpose() in ("guide", "proxy")
        ):
            continue
        names = ("points", "faceVertexIndices", "faceVertexCounts")
        points, corners, sizes = (np.array(prim.GetAttribute(name).Get(time) or ()) for name in names)
        if sizes.sum() != len(corners) or (sizes < 3).any():
            raise BadInput(f"the faces of {prim.GetPath()} do not match their counts. Export it again.")
        corners, uv = corners.astype(np.int64), np.full((len(corners), 2), np.nan)
        for primvar in UsdGeom.PrimvarsAPI(prim).GetPrimvarsWithValues():
            if primvar.GetTypeName() == "texCoord2f[]" or primvar.GetPrimvarName() == "st":
                values = np.array(primvar.ComputeFlattened(time) or (), np.float64).reshape(-1, 2)
                if primvar.GetInterpolation() == "faceVarying" and len(values) == len(corners):
                    uv = values
                elif len(values) == len(points):
                    uv = values.take(corners, 0, mode="clip")
                break
        transform = np.array(mesh.ComputeLocalToWorldTransform(time))
        points = points.reshape(-1, 3) @ transform[:3, :3] + transform[3, :3]
        limits.MESH_FACES.check(faces := faces + max(len(points), len(sizes)))
        parts.append(_from_polygons(points, corners, sizes.astype(np.int64), uv))
    stated = UsdGeom.StageHasAuthoredMetersPerUnit(stage)
    return replace(_joined(parts), metres=UsdGeom.GetStageMetersPerUnit(stage) if stated else None)
