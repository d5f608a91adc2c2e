"""The forms in which label maps come: volume files, Slicer's .seg.nrrd, DICOM SEG, pictures."""

import re

import numpy as np

from cartcore.errors import InputError
from cartcore.io.labels.dicom_seg import find_segmentations, read_segmentation
from cartcore.io.labels.numbering import painting_order
from cartcore.io.labels.record import LabelFile, LabelRecord
from cartcore.io.sources.files import InputFile, Source, gather
from cartcore.io.sources.quiet import quietly
from cartcore.io.sources.refusals import refusing_damage
from cartcore.io.sources.stack import Stack
from cartcore.io.volumes import is_volume_file, volume_stack, with_headers
from cartcore.io.volumes.pictures import is_picture, picture_stacks
from cartcore.progress import silent


@quietly()
def read_label_file(source: Source, image_slice_mm: float | None) -> LabelFile:
    files = with_headers(gather(source))
    if volumes := [file for file in files if is_volume_file(file)]:
        _require_one(len(volumes))
        return _from_volume(volumes[0], volume_stack(volumes[0], files))
    if pictures := [file for file in files if is_picture(file)]:
        stacks = picture_stacks(pictures, as_labels=True)
        _require_one(len(stacks))
        if stacks[0].problem:
            raise InputError(stacks[0].problem)
        return LabelFile(stacks[0].read(0, silent), stacks[0])

    segmentations = find_segmentations(files)
    if not segmentations:
        subject = f"The file '{files[0].name}'" if len(files) == 1 else "The input"
        raise InputError(
            f"{subject} holds no label map. Give NIfTI, NRRD, MetaImage, Analyze, DICOM SEG or a "
            "stack of mask pictures."
        )
    _require_one(len(segmentations))
    return read_segmentation(segmentations[0], image_slice_mm)


def _require_one(count: int) -> None:
    if count > 1:
        raise InputError(f"The input holds {count} volumes. Give only the one with the labels.")


def _from_volume(file: InputFile, stack: Stack) -> LabelFile:
    with refusing_damage(file.name):
        text = stack.fields.get("cartcore")
        record = LabelRecord.from_json(text) if text else None
        segments = [
            (
                int(stack.fields.get(f"{prefix}_Layer", match[2] if stack.echoes > 1 else 0)),
                int(stack.fields.get(f"{prefix}_LabelValue", 1)),
                name,
            )
            for key, name in stack.fields.items()
            if (match := re.fullmatch(r"(Segment(\d+))_Name", key)) and (prefix := match[1])
        ]
        if stack.echoes == 1:
            names = {value: name for _, value, name in segments}
            values = stack.read(0, silent)
            return LabelFile(
                values, stack, names, record if record and record.describes(values) else None
            )
        if not segments:
            raise InputError(
                f"The file '{file.name}' holds {stack.echoes} volumes. Merge them into one label "
                "map, with a number for each tissue."
            )
        # Slicer puts overlapping segments in layers, whose values repeat; so number the segments.
        names = {number: name for number, (_, _, name) in enumerate(segments, start=1)}
        layers = {layer: stack.read(layer, silent) for layer in {layer for layer, _, _ in segments}}
        values = np.zeros(stack.grid.shape, np.uint16)
        for number in painting_order(names):
            layer, value, _ = segments[number - 1]
            values[layers[layer] == value] = number
        return LabelFile(values, stack, names)
