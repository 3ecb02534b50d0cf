"""`synthceph.trace`."""

from pathlib import Path
from typing import get_args

import numpy as np
import SimpleITK as sitk

from synthceph.ceph.locator import Locator
from synthceph.ceph.radiograph_tracing import trace_radiograph
from synthceph.ceph.tracing import Side, Tracing
from synthceph.ceph.volume_tracing import Projections, Settings, trace_volume
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Matrix, checked_rigid
from synthceph.imaging.reading import Source, has_pixel_size, is_flat, read_image
from synthceph.progress import Progress, silent


def trace(
    source: Source,
    *,
    pixel_size: float | None = None,
    orientation: Matrix | None = None,
    side: Side = "both",
    projections: Projections = "both",
    pixels_per_mm: float = 5,
    model: Path | str | None = None,
    progress: Progress = silent,
) -> Tracing:
    """Places the landmarks on a CBCT, a CT or a lateral radiograph.

    `pixel_size` is a radiograph's, in mm. `orientation` is a rigid 4 x 4 matrix from LPS to an upright head, in place
    of the automatic one: the identity keeps the volume as it lies. `side` projects one half of the head alone, and
    `projections` chooses the films that the networks read. `model` is a model folder, in place of the shipped one.
    """
    if side not in get_args(Side) or projections not in get_args(Projections):
        raise SynthCephError(
            f"The side is one of {get_args(Side)}, and the projections one of {get_args(Projections)}."
        )
    if not 1 <= pixels_per_mm <= 10:
        raise SynthCephError("A cephalogram has from 1 to 10 pixels per mm.")
    if pixel_size is not None and not 0.01 <= pixel_size <= 2:
        raise SynthCephError("The pixel size is in millimetres, from 0.01 to 2.")
    progress("Reading the image", 0)
    image = read_image(source)
    locator = Locator.load(model)
    if not is_flat(image):
        given = None if orientation is None else checked_rigid(np.asarray(orientation, float))
        return trace_volume(image, locator, Settings(given, side, projections, 1 / pixels_per_mm), progress)
    if pixel_size is not None:
        image = sitk.Image(image)
        image.SetSpacing([pixel_size] * 3)
    return trace_radiograph(image, pixel_size is not None or has_pixel_size(image), locator, progress)
