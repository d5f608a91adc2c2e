"""Every export, one entry each. `--export` and the Download page derive from the entries."""

from enum import Enum, StrEnum, auto
from pkgutil import resolve_name
from typing import Any, Self

from cartcore.errors import InputError

IDENTITY_WARNING = (
    "A DICOM SEG file carries the patient's name, ID and birth date from the source images, so "
    "that an archive can file it with them. No other export does."
)


class Subject(Enum):
    """What a writer is given: a segmentation and its series, the tables by name, or the study."""

    RESULT = auto()
    TABLES = auto()
    STUDY = auto()


class Format(StrEnum):
    """An entry gives its option, its subject, its file, what it is for and its writer.

    Writers are named and not imported, so that neither `cartcore --help` nor another export waits
    for their libraries. One returns the file's content, or several files by name, which the
    dashboard offers as a zip.
    """

    NIFTI = "nifti", Subject.RESULT, "{}.nii.gz", "For ITK-SNAP.", "io.exports:nifti_bytes"
    NRRD = "nrrd", Subject.RESULT, "{}.seg.nrrd", "For 3D Slicer.", "io.exports:seg_nrrd_bytes"
    PNG = (
        "png", Subject.RESULT, "{}-overlays.zip", "A PNG of each slice with an outline.",
        "io.exports.overlays:overlay_files",
    )  # fmt: skip
    DICOM_SEG = (
        "dicom-seg", Subject.RESULT, "{}.dcm", "For a PACS.",
        "io.exports.dicom_seg:dicom_seg_bytes",
    )  # fmt: skip
    MORPHOMETRY = (
        "morphometry", Subject.TABLES, "morphometry.csv", "Thickness, area and volume by region.",
        "outputs:csv_files",
    )  # fmt: skip
    XLSX = (
        "xlsx", Subject.TABLES, "tables.xlsx", "All the tables, in one workbook.",
        "io.tables.writing:xlsx_bytes",
    )  # fmt: skip
    REPORT = (
        "report", Subject.STUDY, "report.html",
        "Overlays, charts, tables and methods. Opens offline.", "report.html:render_report",
    )  # fmt: skip
    STUDY = (
        "study", Subject.STUDY, "study.cartcore",
        "The image, results, edits and clicks. Open it again on the Load page.",
        "study.archive:study_bytes",
    )  # fmt: skip

    def __new__(cls, option: str, *entry: Any) -> Self:
        member = str.__new__(cls, option)
        member._value_ = option
        return member

    def __init__(self, option: str, *entry: Any) -> None:
        self.subject, self.file, self.purpose, self._writer = entry

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"There is no export {value!r}. Choose from {', '.join(cls)}.")

    def files(self, *given: Any, name: str = "") -> dict[str, bytes]:
        """Contents by file name. `name` is that of the result, if the subject is one."""
        content = resolve_name(f"cartcore.{self._writer}")(*given)
        content = content.encode() if isinstance(content, str) else content
        return content if isinstance(content, dict) else {self.file.format(name): content}
