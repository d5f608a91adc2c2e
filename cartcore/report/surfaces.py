"""The cartilage in 3D on its bones, coloured by thickness."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy.spatial.transform import Rotation

from cartcore.measure.morphometry import Morphometry
from cartcore.measure.morphometry.mesh import Floats, Mesh
from cartcore.measure.morphometry.solids import bone_solid, cartilage_solid
from cartcore.report import style
from cartcore.report.maps import thickness_axis
from cartcore.segmentation import Cartilage
from cartcore.tissues import BONE_COLOUR, Label

# x runs to the patient's left, y backwards and z up: a camera at -y faces the front of the knee.
_UPRIGHT = np.array([[-1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_OPENING_DEGREES = {
    Cartilage.FEMORAL: (-75, 0, 0),
    Cartilage.TIBIAL: (55, 0, 0),
    Cartilage.PATELLAR: (0, 0, 180),
}
_OPENED_CENTRES_MM = {
    Cartilage.FEMORAL: (-24, 0, 30),
    Cartilage.TIBIAL: (-24, 0, -36),
    Cartilage.PATELLAR: (50, -5, 22),
}
_CARTILAGE_LIGHT = {"ambient": 0.62, "diffuse": 0.5, "specular": 0.18, "roughness": 0.45}
_BONE_LIGHT = {"ambient": 0.62, "diffuse": 0.45, "specular": 0.05, "roughness": 0.9}


def knee_3d(morphometry: Morphometry, opened: bool = True, height: int = 620) -> go.Figure:
    """The joint opened like a book, which shows every surface at once, or as it was scanned."""
    traces = []
    for cartilage, layer in morphometry.layers.items():
        solid = cartilage_solid(layer)
        pose = _opened_pose(cartilage, solid.mesh) if opened else _UPRIGHT
        traces.append(
            _trace(
                solid.mesh.transformed(pose),
                _CARTILAGE_LIGHT,
                intensity=layer.thickness_mm[solid.source].astype(np.float32),
                coloraxis="coloraxis",
                hovertemplate=f"{cartilage.capitalize()}: %{{intensity:.2f}} mm<extra></extra>",
            )
        )
        if layer.bone and (bone := bone_solid(morphometry.segmentation, cartilage)):
            name = Label(cartilage.bone_label).title
            look = {"color": BONE_COLOUR, "hoverinfo": "skip", "showlegend": True}
            traces.append(_trace(bone.transformed(pose), _BONE_LIGHT, name=name, **look))

    eye = (0, -2.3, 0.1) if opened else (1.35, -1.7, 0.1)
    hidden = {"visible": False, "showspikes": False}
    return style.figure(
        *traces,
        height=height,
        coloraxis=thickness_axis(morphometry),
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend={"y": 0, "title": {"text": "Click to hide:", "font": {"size": 14}}},
        uirevision=str(opened),
        scene={
            "xaxis": hidden,
            "yaxis": hidden,
            "zaxis": hidden,
            "aspectmode": "data",
            "dragmode": "orbit",
            "camera": {"eye": dict(zip("xyz", eye, strict=True))},
        },
    )


def _opened_pose(cartilage: Cartilage, mesh: Mesh) -> Floats:
    centre_mm = _UPRIGHT[:3, :3] @ mesh.vertices_mm.mean(axis=0)
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", _OPENING_DEGREES[cartilage], degrees=True).as_matrix()
    pose[:3, 3] = _OPENED_CENTRES_MM[cartilage] - pose[:3, :3] @ centre_mm
    return pose @ _UPRIGHT


def _trace(mesh: Mesh, lighting: dict[str, float], **look: Any) -> go.Mesh3d:
    x, y, z = mesh.vertices_mm.astype(np.float32).T
    i, j, k = mesh.triangles.astype(np.min_scalar_type(len(mesh))).T
    # Plotly's default epsilons take the normals of triangles this small for zero.
    lighting = lighting | {"facenormalsepsilon": 0, "vertexnormalsepsilon": 0}
    light = {"x": 0, "y": 30000, "z": 100000}
    return go.Mesh3d(x=x, y=y, z=z, i=i, j=j, k=k, lighting=lighting, lightposition=light, **look)
