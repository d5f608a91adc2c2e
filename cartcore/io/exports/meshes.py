"""Triangle meshes as STL and PLY."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MESH_TYPES = ("stl", "ply")


def mesh_bytes(
    vertices_mm: NDArray[np.float64],
    triangles: NDArray[np.intp],
    file_type: str,
    vertex_values: Mapping[str, NDArray[np.float64]],
) -> bytes:
    """A binary mesh file. Only PLY has a place for the values at the vertices."""
    from trimesh import Trimesh

    attributes: Any = {name: values.astype(np.float32) for name, values in vertex_values.items()}
    mesh = Trimesh(vertices_mm, triangles, vertex_attributes=attributes, process=False)
    content: Any = mesh.export(file_type=file_type)
    return bytes(content)
