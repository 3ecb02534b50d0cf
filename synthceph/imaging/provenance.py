"""Header fields that follow an image through files, the worker and the scene."""

import SimpleITK as sitk

SYNTHETIC_KEY = "SynthCeph.Synthetic"
"""Names the model that made a volume. A scanner's volume has no such field."""

NO_SCALE_KEY = "SynthCeph.NoScale"
"""Present on a radiograph whose spacing is not a true pixel size."""


def with_marks_of(source: sitk.Image, image: sitk.Image) -> sitk.Image:
    for key in filter(source.HasMetaDataKey, (SYNTHETIC_KEY, NO_SCALE_KEY)):
        image.SetMetaData(key, source.GetMetaData(key))
    return image


def synthetic_mark(image: sitk.Image) -> str:
    if image.HasMetaDataKey(SYNTHETIC_KEY):
        return str(image.GetMetaData(SYNTHETIC_KEY))
    return ""


def marked(image: sitk.Image, model: str) -> sitk.Image:
    """In place. An empty `model` leaves the image as it is."""
    if model:
        image.SetMetaData(SYNTHETIC_KEY, model)
    return image
