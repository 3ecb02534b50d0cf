"""Writes derived images as DICOM CT, which is what planning software takes."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from synthceph import __version__
from synthceph.imaging.dicom_series import only_series
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.greys import UNSCANNED_HU
from synthceph.imaging.provenance import synthetic_mark
from synthceph.imaging.resampling import resampled

_FROM_SOURCE = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_EMPTY = ("PatientPosition", "PositionReferenceIndicator", "KVP", "AcquisitionNumber")
_MAX_SLICE_MM = 0.45


def write_volume(volume: sitk.Image, folder: Path, source: Path | None) -> None:
    """One axial slice in each file. An oblique or coarse volume is resampled, and stays where it is in space.

    The patient and the study are those of `source`, if that is a DICOM file or folder.
    """
    own = Grid.of(volume)
    spacing = own.spacing[abs(own.axes).argmax(1)]
    grid = Grid.covering(own.corners(), spacing / np.ceil(spacing / _MAX_SLICE_MM))
    dataset = _series(_study(source), "CBCT from ZTE MRI", synthetic_mark(volume), "AXIAL")
    dataset.WindowCenter, dataset.WindowWidth = 500, 3000
    dataset.SliceThickness = _decimals(grid.spacing[2:])
    for index in range(grid.size[2]):
        plane = grid.part((slice(index, index + 1), slice(None), slice(None)))
        _write_slice(
            dataset, resampled(volume, plane, UNSCANNED_HU)[0], plane, index + 1, folder / f"{index + 1:04}.dcm"
        )


def write_films(films: Mapping[str, sitk.Image], synthetic: str, folder: Path, source: Path | None) -> None:
    """As CT localizers, the one kind of projection that viewers put in its place in space."""
    study = _study(source)
    for name, film in films.items():
        dataset = _series(study, name.upper().replace("_", "-") + " lateral cephalogram", synthetic, "LOCALIZER")
        dataset.WindowCenter, dataset.WindowWidth, dataset.RescaleType, dataset.SliceThickness = 128, 256, "US", None
        _write_slice(dataset, sitk.GetArrayViewFromImage(film)[0], Grid.of(film), 1, folder / f"{name}.dcm")


def _study(source: Path | None) -> Dataset:
    header = Dataset()
    if source and source.is_dir():
        header = only_series(source)[0]
    elif source:
        with suppress(InvalidDicomError):  # Other formats name no patient.
            header = pydicom.dcmread(source, stop_before_pixels=True)
    study = Dataset()
    study.SpecificCharacterSet = "ISO_IR 192"
    for keyword in _FROM_SOURCE:
        setattr(study, keyword, str(header.get(keyword) or ""))
    study.StudyInstanceUID = header.get("StudyInstanceUID") or generate_uid(None)
    study.FrameOfReferenceUID = generate_uid(None)
    return study


def _series(study: Dataset, description: str, synthetic: str, kind: str) -> Dataset:
    dataset = Dataset()
    dataset.update(study)
    for keyword in _EMPTY:
        setattr(dataset, keyword, None)
    dataset.SOPClassUID, dataset.Modality, dataset.BodyPartExamined = CTImageStorage, "CT", "HEAD"
    dataset.SeriesInstanceUID, dataset.SeriesNumber = generate_uid(None), 9001
    dataset.SeriesDate, dataset.SeriesTime = datetime.now().strftime("%Y%m%d %H%M%S").split()
    dataset.SeriesDescription = ("SYNTHETIC " if synthetic else "") + description
    dataset.ImageType = ["DERIVED", "SECONDARY", kind]
    dataset.Manufacturer, dataset.SoftwareVersions = "SynthCeph", __version__
    dataset.RescaleIntercept, dataset.RescaleSlope = 0, 1
    if synthetic:
        dataset.SyntheticData, dataset.ImageComments = "YES", synthetic
    purpose, equipment = Dataset(), Dataset()
    purpose.CodingSchemeDesignator = "DCM"
    purpose.CodeValue, purpose.CodeMeaning = (
        ("109100", "Synthesizing Equipment") if synthetic else ("109102", "Processing Equipment")
    )
    equipment.Manufacturer, equipment.PurposeOfReferenceCodeSequence = "SynthCeph", [purpose]
    dataset.ContributingEquipmentSequence = [equipment]
    return dataset


def _write_slice(dataset: Dataset, greys: np.ndarray, plane: Grid, number: int, path: Path) -> None:
    dataset.InstanceNumber, dataset.SOPInstanceUID = number, generate_uid(None)
    dataset.ImagePositionPatient = _decimals(moved(np.zeros(3), plane.index_to_lps))
    dataset.ImageOrientationPatient = _decimals(plane.axes.T[:2].ravel())
    dataset.PixelSpacing = _decimals(plane.spacing[1::-1])
    dataset.set_pixel_data(greys.round().astype(np.int16), "MONOCHROME2", 16, generate_instance_uid=False)
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def _decimals(numbers: np.ndarray) -> list[str]:
    return [format_number_as_ds(round(float(number), 8)) for number in numbers]
