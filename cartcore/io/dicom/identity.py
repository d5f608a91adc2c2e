"""Keeping the patient's details out of free text, such as descriptions and file names."""

import re
from typing import Any

_NAMES = (
    "PatientName", "OtherPatientNames", "PatientBirthName", "PatientMotherBirthName",
    "ReferringPhysicianName", "PerformingPhysicianName", "OperatorsName",
)  # fmt: skip
_CODES = (
    "PatientID", "OtherPatientIDs", "AccessionNumber", "StudyID", "InstitutionName",
    "PatientAddress", "PatientTelephoneNumbers",
)  # fmt: skip
_DATES = ("PatientBirthDate", "StudyDate")
_HIDDEN = "…"


def without_identity(text: str, header: Any) -> str:
    """`text` less every name, number and date by which the DICOM `header` identifies someone."""
    names, codes, dates = (
        tuple(value for keyword in keywords for value in _values(header, keyword))
        for keywords in (_NAMES, _CODES, _DATES)
    )
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    text = _identifying(names, codes, dates).sub(_HIDDEN, text)
    return re.sub(f"{_HIDDEN}([ ^_,]*{_HIDDEN})+", _HIDDEN, text).strip()


def _values(header: Any, keyword: str) -> list[str]:
    try:
        value = header.get(keyword) or ""
    except Exception:  # A damaged element must not stop the rest from being hidden.
        return []
    return [str(item) for item in (value if hasattr(value, "append") else [value]) if item]


def _identifying(
    names: tuple[str, ...], codes: tuple[str, ...], dates: tuple[str, ...]
) -> re.Pattern[str]:
    words = {word for name in names for word in re.findall(r"[^\W_]{2,}", name)}
    words |= {code.strip() for code in codes if len(code.strip()) > 2}
    patterns = [
        # A short name is hidden only as a whole word, or "Al" would take a piece of "sagittal".
        re.escape(word) if len(word) > 4 else rf"(?<![a-z]){re.escape(word)}(?![a-z])"
        for word in sorted(words, key=len, reverse=True)
    ]
    for date in dates:
        if parts := re.fullmatch(r"(\d{4})\D?(\d\d)\D?(\d\d)", date.strip()):
            year, month, day = parts.groups()
            orders = (year, month, day), (day, month, year), (month, day, year)
            patterns += [r"\W?".join(order) for order in orders]
    # DICOM's own spelling of a name, which outlives an anonymiser that skips the description.
    return re.compile("|".join([r"[^\W_]+(?:\^[^\W_]+)+", *patterns]), re.IGNORECASE)
