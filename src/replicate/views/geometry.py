"""Surface normals, from depth."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def surface_normals(depth: Tensor, focal_length: float) -> Tensor:
    """Unit normals (n, 3, h, w) that face the camera, from depth (n, 1, h, w) in any unit.

    x points right, y down and z away from the camera. ``focal_length`` is in pixels.
    """
    rows, columns = (
        (torch.arange(side, device=depth.device) - (side - 1) / 2) / focal_length
        for side in depth.shape[2:]
    )
    points = torch.cat([depth * columns, depth * rows[:, None], depth], dim=1)  # (n, 3, h, w)
    downwards, rightwards = torch.gradient(points, dim=(2, 3))
    return normalize(torch.linalg.cross(downwards, rightwards, dim=1), dim=1)
