"""One DICOM file: its header, the frames in it, and their pixels."""

import hashlib
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue

from cartcore.errors import InputError
from cartcore.io.dicom.identity import without_identity
from cartcore.io.sources import limits
from cartcore.io.sources.decoding import Decoder
from cartcore.io.sources.files import InputFile
from cartcore.io.sources.refusals import damaged, refusing_damage

_FLOAT_PIXELS, _DOUBLE_PIXELS, _INTEGER_PIXELS = 0x7FE00008, 0x7FE00009, 0x7FE00010
_UNDEFINED_LENGTH = 0xFFFFFFFF
_DELIMITER = b"\xfe\xff\xdd\xe0\0\0\0\0"
_FIRST_READ_BYTES = 2**13
_DEFLATED = uid.DeflatedExplicitVRLittleEndian.encode()
_DECODABLE = {
    uid.RLELossless, *uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes,
    uid.JPEG2000Lossless, uid.JPEG2000,
}  # fmt: skip


@dataclass(eq=False)
class DicomFile:
    """A header, read up to the pixels. `pixel_tag` is None if the file ends before any."""

    file: InputFile
    header: Any = field(repr=False)
    pixel_tag: int | None
    pixel_offset: int
    pixel_length: int

    @cached_property
    def name(self) -> str:
        return without_identity(self.file.name, self.header)

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        header = self.header
        return int(header.get("NumberOfFrames") or 1), int(header.Rows), int(header.Columns)

    @property
    def is_compressed(self) -> bool:
        return self.pixel_length == _UNDEFINED_LENGTH

    @cached_property
    def frame_digests(self) -> list[bytes]:
        return [hashlib.sha1(frame).digest() for frame in self.stored_frames()]

    def stored_frames(self) -> list[Any]:
        """Each frame's bytes, still encoded."""
        limits.check_shape(self.shape, f"The file '{self.name}'")
        count, rows, columns = self.shape
        with refusing_damage(self.name):
            bits = int(self.header.BitsAllocated)
            needed = (count * rows * columns * min(bits, 64) + 7) // 8
            try:
                # Compression can make noise larger, and a file can have a tail, but not by much.
                content = _content(self.file, self.pixel_offset + 2 * needed + 2**20)
            except InputError:
                raise damaged(self.name) from None
            pixels = memoryview(content)[self.pixel_offset :]
            if self.is_compressed:
                frames = list(generate_frames(pixels.tobytes(), number_of_frames=count))
                # The closing delimiter is the proof that the last fragment is whole.
                if len(frames) != count or content.rfind(_DELIMITER, self.pixel_offset) < 0:
                    raise damaged(self.name, "is cut short")
                return frames
            # Zeros may pad the pixels; anything else means that the size is wrong.
            padding = pixels[needed + 1 : self.pixel_length].tobytes()
            if not needed <= self.pixel_length < 1.1 * needed + 9 or padding.strip(b"\0"):
                raise damaged(self.name, "holds another number of pixels than its header says")
            if len(pixels) < needed:
                raise damaged(self.name, "is cut short")
            if bits == 1:
                pixels = np.unpackbits(np.frombuffer(pixels, "u1"), bitorder="little").data
            size = rows * columns * max(bits // 8, 1)
            return [pixels[index * size : (index + 1) * size] for index in range(count)]

    def decode(self, stored_frame: Any, decoder: Decoder) -> NDArray[Any]:
        """The stored values of one frame, before any rescaling."""
        with refusing_damage(self.name):
            header = self.header
            allocated = max(int(header.BitsAllocated), 8)
            stored = int(header.get("BitsStored") or allocated)
            signed = bool(header.get("PixelRepresentation"))
            byte_order = "<" if header.original_encoding[1] else ">"
            if self.is_compressed:
                syntax = header.file_meta.TransferSyntaxUID
                if syntax not in _DECODABLE:
                    raise InputError(
                        f"The file '{self.name}' is compressed in a way that cannot be read. "
                        "Export it uncompressed."
                    )
                layout = *self.shape[1:], allocated, stored, signed
                stored_frame = decoder.decode(
                    self.name, "dicom", stored_frame, str(syntax), *layout
                )
            kind = "f" if self.pixel_tag != _INTEGER_PIXELS else "i" if signed else "u"
            values = np.frombuffer(stored_frame, f"{byte_order}{kind}{allocated // 8}")
            if kind != "f" and stored < allocated:
                # The unused bits may hold an overlay, or lack the sign (PS3.5, 8.1.1).
                high_bit = int(header.get("HighBit") or stored - 1)
                values = values << (allocated - 1 - high_bit) >> (allocated - stored)
            return values.reshape(self.shape[1:])

    def frame_headers(self) -> Iterator["FrameHeader"]:
        groups = self.header.get("PerFrameFunctionalGroupsSequence")
        shared = self.header.get("SharedFunctionalGroupsSequence") or []
        if groups and len(groups) != self.shape[0]:
            raise damaged(self.name)
        for index in range(self.shape[0]):
            yield FrameHeader([*([groups[index]] if groups else []), *shared], self.header)


@dataclass(frozen=True)
class FrameHeader:
    """A frame's attributes, which an enhanced file keeps in per-frame or shared groups."""

    groups: list[Any]
    header: Any

    def get(self, keyword: str, sequence: str) -> Any:
        for group in self.groups:
            if (items := group.get(sequence)) and keyword in items[0]:
                return items[0].get(keyword)
        return self.header.get(keyword)

    def texts(self, keyword: str, sequence: str = "") -> tuple[str, ...]:
        value = self.get(keyword, sequence) or ()
        return tuple(map(str, value)) if isinstance(value, MultiValue | tuple) else (str(value),)

    def numbers(self, keyword: str, sequence: str, count: int) -> tuple[float, ...] | None:
        """None if the attribute is absent or empty."""
        value = self.get(keyword, sequence)
        if value is None or value == "":
            return None
        numbers = tuple(map(float, value)) if count > 1 else (float(value),)
        if len(numbers) != count or not all(abs(number) < 1e12 for number in numbers):
            raise ValueError(keyword)
        return numbers

    def number(self, keyword: str, sequence: str = "") -> float | None:
        """An attribute that loading can do without, so None as well if it is malformed."""
        try:
            return (self.numbers(keyword, sequence, 1) or (None,))[0]
        except (TypeError, ValueError):
            return None


def read_dicom(file: InputFile) -> DicomFile | None:
    """The header of `file`, or None if it is not DICOM."""
    size = _FIRST_READ_BYTES
    with refusing_damage(file.name):
        content = _content(file, size)
        has_marker = content[128:132] == b"DICM"
        # Old files lack the preamble, and begin with an element of group 2 or 8.
        if not has_marker and not (content[:2] in (b"\2\0", b"\x08\0") and content[3:4] == b"\0"):
            return None
        while size <= limits.MAX_HEADER_BYTES:
            is_whole = len(content) < size
            try:
                dicom = _parse(file, content)
                if dicom.pixel_tag or is_whole:
                    return (
                        dicom
                        if has_marker or dicom.pixel_tag or "Modality" in dicom.header
                        else None
                    )
            except Exception:
                if is_whole and has_marker:
                    raise
            if is_whole or (not has_marker and size > 2**20):
                break
            size *= 8
            content = _content(file, size)
    return None  # Raw data or a document: no image has so long a header.


def _parse(file: InputFile, content: bytes) -> DicomFile:
    stream = io.BytesIO(content)
    found: list[int] = []

    def at_pixels(tag: int, representation: str | None, length: int) -> bool:
        if tag >> 16 == 0x7FE0 and int(tag) in (_FLOAT_PIXELS, _DOUBLE_PIXELS, _INTEGER_PIXELS):
            found[:] = int(tag), stream.tell(), length
        return bool(found)

    header = read_partial(stream, at_pixels, force=True)
    header.buffer = None
    return DicomFile(file, header, *found) if found else DicomFile(file, header, None, 0, 0)


def _content(file: InputFile, at_most: int) -> bytes:
    """The file's first bytes. A deflated file is inflated here, as pydicom would set no limit."""
    content = file.read(at_most)
    if _DEFLATED not in content[:1024]:
        return content
    body_start = 144 + int.from_bytes(content[140:144], "little")
    plain = uid.ExplicitVRLittleEndian.encode().ljust(len(_DEFLATED), b"\0")
    packed = file.read(2 * at_most)[body_start:]
    body = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, at_most)
    return content[:body_start].replace(_DEFLATED, plain) + body
