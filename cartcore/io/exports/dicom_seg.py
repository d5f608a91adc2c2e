"""A segmentation as DICOM SEG, which refers to the source images and so names the patient."""

import copy
import io
from typing import Any

import highdicom
import numpy as np
from PIL.ImageColor import getrgb
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from cartcore import __version__
from cartcore.errors import InputError
from cartcore.io.dicom.writer import EMPTY_ELEMENTS
from cartcore.io.exports import on_source_grid
from cartcore.io.labels.dicom_seg import RECORD_PREFIX
from cartcore.io.sources.quiet import quietly
from cartcore.segmentation import Provenance, Segmentation
from cartcore.series import Series
from cartcore.tissues import CARTILAGES, Label

_ALGORITHM_TYPES = {Provenance.AUTOMATIC: "AUTOMATIC", Provenance.CORRECTED: "SEMIAUTOMATIC"}
_SERIES_NUMBER_OFFSET = 1000


@quietly()
def dicom_seg_bytes(segmentation: Segmentation, series: Series) -> bytes:
    """A DICOM SEG file. It identifies the patient: warn of that first."""
    if not series.dicom_headers:
        raise InputError(
            "DICOM SEG refers to the source images, which must be DICOM with positions. Open "
            "the DICOM files, or export NIfTI or .seg.nrrd."
        )
    labels, grid, record = on_source_grid(segmentation, series)
    held = segmentation.tissues
    segment_numbers = np.zeros(256, np.uint8)
    segment_numbers[held] = np.arange(1, len(held) + 1)
    sources = _source_datasets(series)
    try:
        dataset = highdicom.seg.Segmentation(
            sources,
            segment_numbers[labels],
            "BINARY",
            [_description(n, label, segmentation) for n, label in enumerate(held, start=1)],
            series_instance_uid=generate_uid(),
            series_number=(_SERIES_NUMBER_OFFSET + abs(series.number or 0)) % 2**31,
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer="CartCore",
            manufacturer_model_name="CartCore",
            software_versions=__version__,
            device_serial_number="0",
            series_description=f"CartCore {segmentation.name}, {segmentation.provenance}"[:64],
            content_label="KNEE_CARTILAGE",
            # The record counts slices, so a map traced on some slices keeps all its frames.
            omit_empty_frames=record.labelled_slices is None,
        )
        dataset.ImageComments = RECORD_PREFIX + record.to_json()
        for group in dataset.SharedFunctionalGroupsSequence:
            group.PixelMeasuresSequence[0].SpacingBetweenSlices = f"{grid.spacing_mm[0]:.6f}"
        _restore_frame_numbers(dataset, series)
        content = io.BytesIO()
        dataset.save_as(content)
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError):
        raise InputError(
            "The source images' headers lack what DICOM SEG needs in order to refer to them, such "
            "as their UIDs. Export NIfTI or .seg.nrrd."
        ) from None
    return content.getvalue()


def _source_datasets(series: Series) -> list[Any]:
    """A header for each slice; or one enhanced header, cut down to the slices' frames in order."""
    images = series.dicom_headers
    if "PerFrameFunctionalGroupsSequence" not in images[0].header:
        return [_completed(image.header) for image in images]
    if any(image.header is not images[0].header for image in images):
        raise InputError(
            "DICOM SEG cannot refer to a series that is spread over several multi-frame files. "
            "Export NIfTI or .seg.nrrd."
        )
    header = _completed(images[0].header)
    groups = header.PerFrameFunctionalGroupsSequence
    header.PerFrameFunctionalGroupsSequence = [groups[image.frame_number - 1] for image in images]
    header.NumberOfFrames = len(images)
    return [header]


def _restore_frame_numbers(dataset: Any, series: Series) -> None:
    """Refer to the frames of the whole source file, and not of its header as it was cut down."""
    links = [
        group.DerivationImageSequence[0].SourceImageSequence[0]
        for group in dataset.PerFrameFunctionalGroupsSequence
    ]
    # Segments share these items, so every number is read before any is changed.
    for link, number in [(link, link.get("ReferencedFrameNumber")) for link in links]:
        if number:
            link.ReferencedFrameNumber = series.dicom_headers[number - 1].frame_number


def _completed(header: Any) -> Any:
    """A copy with the elements that may be empty but must be there, which anonymisers remove."""
    header = copy.deepcopy(header)
    for keyword in (*EMPTY_ELEMENTS, "SliceThickness"):
        if keyword not in header:
            setattr(header, keyword, None)
    if not header.get("FrameOfReferenceUID"):
        header.FrameOfReferenceUID = generate_uid(
            entropy_srcs=[str(header.get("SeriesInstanceUID"))]
        )
    return header


def _description(number: int, label: Label, segmentation: Segmentation) -> Any:
    """A cartilage is coded as that tissue in the region of its bone, and the rest as itself."""
    algorithm_type = _ALGORITHM_TYPES.get(segmentation.provenance, "MANUAL")
    family = codes.DCM.ArtificialIntelligence  # Every method starts from the network's bones.
    algorithm = highdicom.AlgorithmIdentificationSequence(
        segmentation.name[:64], family, __version__
    )
    return highdicom.seg.SegmentDescription(
        number,
        label.title,
        codes.SCT.Tissue if label in CARTILAGES else codes.SCT.AnatomicalStructure,
        _code(label),
        algorithm_type,
        None if algorithm_type == "MANUAL" else algorithm,
        anatomic_regions=[_code(Label(label.bone))] if label.bone else None,
        display_color=highdicom.color.CIELabColor.from_rgb(*getrgb(label.colour)),
    )


def _code(label: Label) -> Code:
    value, meaning = label.dicom_code
    return Code(value, "SCT", meaning)
