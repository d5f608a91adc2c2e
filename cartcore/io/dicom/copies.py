"""Telling copies of one DICOM image from different images at the same position."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

from cartcore.errors import InputError
from cartcore.io.dicom.frames import Frame
from cartcore.io.sources.decoding import Decoder

Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def without_copies(slices: list[list[Frame]]) -> list[list[Frame]]:
    """Each position's frames, less the copies: the same echo with the same UID or pixels."""
    if max(map(len, slices)) == 1:
        return slices
    positions_of_uid = Counter(uid for frames in slices for uid in set(map(_instance, frames)))

    def by_uid(frame: Frame) -> Hashable:
        # Some anonymisers give all the images one UID.
        is_unique = _instance(frame)[0] and positions_of_uid[_instance(frame)] == 1
        return _instance(frame) if is_unique else frame

    def by_pixels(frame: Frame) -> Hashable:
        dicom = frame.dicom
        try:
            if dicom.shape[0] > 1:
                return dicom.frame_digests[frame.index]
            pixels = dicom.decode(dicom.stored_frames()[0], decoder)
        except InputError:
            return frame
        return hashlib.sha1(pixels.astype("f4").data).digest()

    def distinct(frames: list[Frame]) -> Iterator[Frame]:
        for echo in grouped(frames, lambda f: (f.echo_time_ms, f.echo_number, f.time_point)):
            for identity in (by_uid, by_pixels):
                if len(echo) > 1:
                    echo = [_with_a_spare(copies) for copies in grouped(echo, identity)]
            yield from echo

    with closing(Decoder()) as decoder:
        return [list(distinct(frames)) for frames in slices]


def _with_a_spare(copies: list[Frame]) -> Frame:
    """The copy that is quickest to read, and never one that lost detail if another did not."""
    best, *others = sorted(
        copies,
        key=lambda frame: (
            frame.dicom.header.get("LossyImageCompression") == "01",
            frame.dicom.is_compressed,
        ),
    )
    return replace(best, spare=others[0]) if others else best


def _instance(frame: Frame) -> tuple[str, int]:
    return str(frame.dicom.header.get("SOPInstanceUID") or ""), frame.index
