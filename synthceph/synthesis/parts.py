"""The segments of a head, and the file that holds them."""

from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk

from synthceph.imaging.itk_files import write_image
from synthceph.imaging.provenance import synthetic_mark

BONE_THRESHOLD_HU = 300.0


@dataclass(frozen=True)
class Part:
    label: int
    name: str
    colour: tuple[float, float, float]
    snomed: str  # The code, and its meaning.
    is_tissue: bool = False  # SNOMED's category for skin is tissue. The others are anatomical structures.

    @property
    def terminology(self) -> str:
        category = "85756007^Tissue" if self.is_tissue else "123037004^Anatomical Structure"
        return (
            f"Segmentation category and type - DICOM master list~SCT^{category}~SCT^{self.snomed}~^^"
            "~Anatomic codes - DICOM master list~^^~^^"
        )

    def title(self, synthetic: str) -> str:
        return self.name.capitalize() + (" (synthetic)" if synthetic else "")


SKULL = Part(1, "skull", (0.89, 0.82, 0.66), "89546000^Skull")
MANDIBLE = Part(2, "mandible", (0.80, 0.66, 0.45), "91609006^Mandible")
TEETH = Part(3, "teeth", (0.97, 0.97, 0.93), "38199008^Tooth")
SKIN = Part(4, "skin", (0.85, 0.58, 0.50), "39937001^Skin", is_tissue=True)
BONES = (SKULL, MANDIBLE, TEETH)
PARTS = (*BONES, SKIN)


def write_segmentation(labels: sitk.Image, path: Path) -> None:
    """As a `.seg.nrrd` file, which Slicer opens as a segmentation. Its header fields are added to `labels`."""
    labels.SetMetaData("Segmentation_SourceRepresentation", "Binary labelmap")
    labels.SetMetaData("Segmentation_ContainedRepresentationNames", "Binary labelmap|")
    for index, part in enumerate(PARTS):
        fields = {
            "ID": part.name,
            "Name": part.title(synthetic_mark(labels)),
            "LabelValue": part.label,
            "Layer": 0,
            "Color": " ".join(map(str, part.colour)),
            "Extent": " ".join(f"0 {count - 1}" for count in labels.GetSize()),
            "Tags": f"TerminologyEntry:{part.terminology}|",
        }
        for key, value in fields.items():
            labels.SetMetaData(f"Segment{index}_{key}", str(value))
    write_image(labels, path, compressed=True)
