"""The child process in which native decoders run, so that their crashes harm nothing else.

It is run as a script and imports only the decoder, since every import delays the first slice.
Pickled jobs come on standard input, and a pickled answer to each goes to standard output.
"""

import contextlib
import io
import os
import pickle
import re
import sys
from typing import Any


def decode_dicom_frame(
    stream: bytes, syntax: str, rows: int, columns: int, allocated: int, stored: int, signed: bool
) -> bytes:
    import gdcm

    fragment = gdcm.Fragment()
    fragment.SetByteStringValue(stream)
    fragments = gdcm.SequenceOfFragments.New()
    fragments.AddFragment(fragment)
    element = gdcm.DataElement(gdcm.Tag(0x7FE0, 0x0010))
    element.SetValue(fragments.__ref__())
    image = gdcm.Image()
    image.SetNumberOfDimensions(2)
    image.SetDimensions((columns, rows, 1))
    image.SetDataElement(element)
    grey = gdcm.PhotometricInterpretation(gdcm.PhotometricInterpretation.MONOCHROME2)
    image.SetPhotometricInterpretation(grey)
    image.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
    image.SetPixelFormat(gdcm.PixelFormat(1, allocated, stored, stored - 1, int(signed)))
    return image.GetBuffer().encode("utf-8", "surrogateescape")


_last_picture = [b""]


def decode_picture(
    content: bytes | None, page: int, keep_palette_indices: bool
) -> tuple[str, tuple[int, ...], bytes]:
    """A picture's NumPy type, shape and pixels. Without `content`, a page of the last file."""
    from PIL import Image

    content = _last_picture[0] = content or _last_picture[0]

    def opened() -> Any:
        picture = Image.open(io.BytesIO(content), formats=("PNG", "TIFF", "JPEG", "BMP"))
        picture.seek(page)
        return picture

    picture = opened()
    if picture.mode in ("RGB", "RGBA") and ";16" in str(picture.tile[0].args):
        # Pillow keeps only the high byte of 16-bit colour. Read in the other byte order, the same
        # file gives the low byte.
        low = opened()
        low.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in low.tile]
        pixels = bytearray(6 * picture.width * picture.height)
        pixels[0::2], pixels[1::2] = low.convert("RGB").tobytes(), picture.convert("RGB").tobytes()
        return "<u2", (picture.height, picture.width, 3), bytes(pixels)
    if picture.mode in ("1", "LA"):
        picture = picture.convert("L")
    elif picture.mode[0] not in ("LFIP" if keep_palette_indices else "LFI"):
        picture = picture.convert("RGB")
    array = picture.__array_interface__
    return array["typestr"], array["shape"], array["data"]


def _other_byte_order(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return _other_byte_order(arguments[0]), *arguments[1:]
    return arguments[:-1] + ("L" if arguments.endswith("B") else "B")


def main() -> None:
    # Decoders print to standard output too, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "wb")
    complaints, complaint_inlet = os.pipe()
    os.dup2(complaint_inlet, 1)
    os.dup2(complaint_inlet, 2)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the images.
        with contextlib.suppress(ValueError):  # A cluster may have set a lower limit already.
            resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30, 4 * 2**30))
        os.set_blocking(complaint_inlet, False)  # A flood of complaints must not stall a decoder.
    decoders = {"dicom": decode_dicom_frame, "picture": decode_picture}
    while True:  # Until the parent ends this process, or its own end closes the input.
        kind, arguments = pickle.load(sys.stdin.buffer)
        answer = decoders[kind](*arguments)  # type: ignore[operator]
        os.write(complaint_inlet, b".")  # So that the read below never waits.
        # libjpeg only prints about broken data, and fills the rest of the image with grey.
        if re.search(b"Corrupt JPEG|Premature end", os.read(complaints, 2**16)):
            return
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()
