"""A series as a zip of DICOM files that name no patient."""

import io
import zipfile
from collections.abc import Iterator

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from cartcore.geometry import directions
from cartcore.series import Series

SIMULATOR_MODEL_NAME = "CartCore simulator"
EMPTY_ELEMENTS = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime",
    "StudyID", "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator",
    "ScanOptions", "MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength",
    "Manufacturer", "PatientPosition",
)  # fmt: skip


def dicom_zip(series: Series) -> bytes:
    """The same series always gives the same bytes. Voxels are rounded to 16-bit integers."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for number, dataset in enumerate(dicom_datasets(series), start=1):
            content = io.BytesIO()
            dataset.save_as(content, enforce_file_format=True)
            entry = zipfile.ZipInfo(f"knee/{number:04}.dcm")
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content.getvalue(), zipfile.ZIP_DEFLATED, 9)
    return packed.getvalue()


def dicom_datasets(series: Series) -> Iterator[Dataset]:
    """One MR image a slice."""

    def uid(role: str) -> str:
        return generate_uid(entropy_srcs=[series.voxel_hash, role])

    affine = series.grid.affine_lps
    slice_mm, row_mm, column_mm = series.spacing_mm
    for index, pixels in enumerate(series.voxels):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        for keyword in EMPTY_ELEMENTS:
            setattr(image, keyword, None)
        image.SpecificCharacterSet = "ISO_IR 192"
        image.SOPClassUID = MRImageStorage
        image.SOPInstanceUID = uid(f"image {index}")
        image.StudyInstanceUID = uid("study")
        image.SeriesInstanceUID = uid("series")
        image.FrameOfReferenceUID = uid("frame of reference")
        image.Modality = "MR"
        image.ImageType = ["DERIVED", "PRIMARY", "OTHER"]
        image.ScanningSequence = "RM"
        image.SequenceVariant = "NONE"
        image.BodyPartExamined = "KNEE"
        image.Laterality = series.side.name[0] if series.side else None
        image.SeriesNumber = series.number or 1
        image.SeriesDescription = series.description[:64]
        image.InstanceNumber = index + 1
        if series.simulated:
            image.ManufacturerModelName = SIMULATOR_MODEL_NAME
            image.ImageComments = "Simulated: not an image of a person"
        image.ImagePositionPatient = _decimals(*(affine @ (index, 0, 0, 1))[:3])
        image.ImageOrientationPatient = _decimals(*directions(affine)[:, [2, 1]].T.ravel())
        image.PixelSpacing = _decimals(row_mm, column_mm)
        image.SliceThickness, image.SpacingBetweenSlices = _decimals(
            series.slice_thickness_mm or slice_mm, slice_mm
        )
        stored = np.clip(np.rint(pixels), 0, 2**16 - 1).astype("<u2")
        image.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
        yield image


def _decimals(*values: float) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]
