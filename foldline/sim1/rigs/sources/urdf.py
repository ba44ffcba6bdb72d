"""Reading a URDF file. MuJoCo reads its links and joints, but not its shapes: it cannot open many meshes."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput, unknown_name
from foldline.sim1.arrays import Floats
from foldline.sim1.render.palettes import Colour
from foldline.sim1.render.primitives import Mesh, primitive_mesh
from foldline.sim1.rigs.frames import matrix
from foldline.sim1.rigs.sources.mjcf import refusal
from foldline.sim1.rigs.sources.source import Shape, Source, Surface

_PACKAGE = "package://"


_GREY = (0.6, 0.6, 0.62)
_COMPILER = """<mujoco>
<compiler fusestatic="false" balanceinertia="true" boundmass="1e-4" boundinertia="1e-9"/>
</mujoco>"""
_STAND_IN_INERTIAL = """<inertial><mass value="0.1"/>
<inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial>"""


def find_mesh(name: str, urdf: Path, packages: Mapping[str, Path]) -> Path:
    """A package is where `packages` says, or around the URDF file, or on `ROS_PACKAGE_PATH`."""
    name, remedy = name.replace("\\", "/"), "Copy the model's whole folder."
    places = [urdf.parent / name.removeprefix("file://")]
    if name.startswith(_PACKAGE):
        package, _, rest = name.removeprefix(_PACKAGE).partition("/")
        on_path = [
            Path(folder) for folder in os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep) if folder
        ]
        # A package's folder is often renamed, so the folders just above the file are tried under any name.
        folders = [*(folder / package for folder in (*urdf.parents, *on_path)), *urdf.parents[:3]]
        places = [folder / rest for folder in ([packages[package]] if package in packages else folders)]
        remedy = f'Give its package\'s folder in the rig file: packages.{package} = "FOLDER".'
    if found := next((place for place in places if place.is_file()), None):
        return found
    raise BadInput(f"its mesh {name} cannot be found. {remedy}")


def read_mesh(file: Path) -> Mesh:
    """Any format that trimesh reads, as one mesh."""
    import trimesh  # It is slow to import, and only a URDF file needs it.

    try:
        mesh = trimesh.load_scene(file, skip_materials=True).to_mesh()
    except ImportError as error:
        remedy = "Run `pip install pycollada`." if file.suffix.lower() == ".dae" else "Convert it to STL."
        raise BadInput(f"its mesh {file} needs a reader that is not installed. {remedy}") from error
    except Exception as error:  # trimesh's readers raise whatever a damaged file happens to cause.
        raise BadInput(f"its mesh {file} cannot be read ({error}). Copy it again, or convert it.") from error
    if not len(mesh.faces) or not np.isfinite(mesh.vertices).all():
        raise BadInput(f"its mesh {file} has no triangles. Copy it again, with `git lfs pull` if need be.")
    return np.asarray(mesh.vertices, np.float64), np.asarray(mesh.faces, np.int32)


def read_urdf(robot: Element, file: Path, packages: Mapping[str, Path]) -> Source:
    """`robot` is the root element of `file`."""
    if any("xacro" in element.tag for element in robot.iter()):
        raise BadInput(f"{file}: this is a xacro template. Expand it with `xacro {file.name} > arm.urdf`.")
    try:
        model = _tree(robot).compile()
        colours = {m.get("name"): colour for m in robot.iter("material") if (colour := _colour(m))}
        shapes = [
            shape
            for link in robot.findall("link")
            for shape in _shapes(link, model.body(link.attrib["name"]).id, colours, file, packages)
        ]
        speeds = {
            joint.attrib["name"]: float(_numbers(joint.find("limit"), "velocity", 0)[0])
            for joint in robot.findall("joint")
        }
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from error
    except ValueError as error:
        raise refusal(file, error) from error
    limits = {name: speed for name, speed in speeds.items() if speed > 0}  # CAD exporters write 0 for none.
    return Source(file=file, model=model, shapes=tuple(shapes), speeds=limits)


def _tree(robot: Element) -> mujoco.MjSpec:
    """The links and joints alone, with an equality for each joint that mimics another."""
    bare = Element("robot", name="arm")
    bare.append(ElementTree.fromstring(_COMPILER))
    for link in robot.findall("link"):
        inertial = link.findall("inertial")
        if not inertial and link.find("*/geometry") is not None:
            inertial = [ElementTree.fromstring(_STAND_IN_INERTIAL)]
        ElementTree.SubElement(bare, "link", link.attrib).extend(inertial)
    for joint in robot.findall("joint"):
        kept = ElementTree.SubElement(bare, "joint", joint.attrib)
        kept.extend(
            [child for child in joint if child.tag in ("origin", "parent", "child", "axis", "dynamics")]
        )
        if (limit := joint.find("limit")) is not None:
            low, high, effort = (_numbers(limit, key, 0)[0] for key in ("lower", "upper", "effort"))
            bounded = low < high and joint.get("type") != "continuous"
            limits = ({"lower": low, "upper": high} if bounded else {}) | (
                {"effort": effort} if effort > 0 else {}
            )
            ElementTree.SubElement(kept, "limit", {key: str(value) for key, value in limits.items()})
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(bare, "unicode"))

    moving = [joint.name for joint in spec.joints]
    for joint in robot.findall("joint"):
        if (mimic := joint.find("mimic")) is not None and joint.get("name") in moving:
            if (leader := mimic.get("joint", "")) not in moving:
                raise BadInput(f"'{joint.get('name')}' mimics an {unknown_name('joint', leader, moving)}")
            equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=joint.get("name"), name2=leader)
            equality.data[:5] = _numbers(mimic, "offset", 0)[0], _numbers(mimic, "multiplier", 1)[0], 0, 0, 0
    return spec


def _shapes(
    link: Element, body: int, colours: Mapping[str | None, Colour], file: Path, packages: Mapping[str, Path]
) -> Iterator[Shape]:
    """Its visual shapes, or its collision shapes if it has none that can be read."""
    visuals, collisions = link.findall("visual"), link.findall("collision")
    materials = [material for visual in visuals for material in visual.findall("material")]
    named = [_colour(material) or colours.get(material.get("name")) for material in materials]
    try:
        pieces = [(element, _geometry(element, file, packages)) for element in visuals or collisions]
    except BadInput:
        if not (visuals and collisions):
            raise
        pieces = [(element, _geometry(element, file, packages)) for element in collisions]
    for element, (kind, size, surface) in pieces:
        origin, material = element.find("origin"), element.find("material")
        turn = Rotation.from_euler("xyz", _numbers(origin, "rpy", 0, 0, 0))
        colour = (
            named[materials.index(material)] if material in materials else next(filter(None, named), None)
        )
        yield Shape(
            body=body,
            in_body=matrix(_numbers(origin, "xyz", 0, 0, 0), turn.as_matrix()),
            kind=kind,
            size=size,
            surface=surface,
            colour=colour or _GREY,
            visual=bool(visuals),
        )


def _geometry(element: Element, file: Path, packages: Mapping[str, Path]) -> tuple[str, Floats, Surface]:
    form = element.find("geometry/*")
    kinds = ("mesh", "box", "cylinder", "capsule", "sphere")
    if form is None or form.tag not in kinds:
        raise BadInput(unknown_name("geometry", "" if form is None else form.tag, kinds))
    if form.tag == "mesh":
        vertices, faces = read_mesh(find_mesh(form.get("filename", ""), file, packages))
        return "mesh", np.zeros(3), Surface((vertices * _numbers(form, "scale", 1, 1, 1), faces))
    size = np.array([_numbers(form, "radius", 0)[0], _numbers(form, "length", 0)[0] / 2, 0])
    if form.tag == "box":
        size = _numbers(form, "size", 0, 0, 0) / 2
    size = np.maximum(size, 1e-5)  # Frames are often marked by a shape of no size, which MuJoCo refuses.
    return form.tag, size, Surface(primitive_mesh(form.tag, size))


def _colour(material: Element) -> Colour | None:
    if (colour := material.find("color")) is None:
        return None
    red, green, blue, _ = _numbers(colour, "rgba", *_GREY, 1).tolist()
    return red, green, blue


def _numbers(element: Element | None, key: str, *default: float) -> Floats:
    if element is None or key not in element.attrib:
        return np.array(default, np.float64)
    try:
        numbers = np.array(element.attrib[key].split(), np.float64)
    except ValueError:
        numbers = np.zeros(0)
    if len(numbers) != len(default) or not np.isfinite(numbers).all():
        wanted = f"{len(default)} numbers" if len(default) > 1 else "a number"
        raise BadInput(f'<{element.tag} {key}="{element.attrib[key]}"> must be {wanted}. Correct it.')
    return numbers
