"""Commands that describe the methods and fit models."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cartcore.cli.terminal import figure, progress_bar, say, say_table
from cartcore.errors import InputError


def methods(
    name: Annotated[str | None, Argument(metavar="[METHOD]", help="List its parameters.")] = None,
) -> None:
    """List the methods, or the parameters that --set takes for one."""
    from cartcore.methods.registry import METHODS, find_method

    if name is None:
        say_table(({"Method": key, "What it does": m.summary} for key, m in METHODS.items()), 2)
        return
    method = find_method(name.lower())
    say(f"{method.title}: {method.summary}")
    defaults = method.parameters()
    for key, spec in defaults.specs().items():
        allowed = ", ".join(spec.choices)
        if spec.limits:
            allowed = f"{spec.limits[0]:g} to {spec.limits[1]:g} {spec.unit}".strip()
        say()
        say(
            f"--set {method.name}.{key}={getattr(defaults, key)}" + f"  ({allowed})" * bool(allowed)
        )
        say(f"    {spec.help}")


def train(
    data: Annotated[Path, Argument(metavar="DATA", help="A folder of images and label maps.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    steps: Annotated[int, Option(metavar="N", help="Training steps of the U-Net.")] = 600,
    seed: Annotated[int, Option(min=0, metavar="N", help="Fixes the split and the training.")] = 0,
    shapes: Annotated[
        bool, Option("--shapes", help="Fit a shape model for asm and asm-cootes instead.")
    ] = False,
) -> None:
    """Fine-tune the U-Net, or fit a shape model, on your own labels."""
    from cartcore.io.exports.folder import require_replaceable

    require_replaceable(out)
    if out.is_dir():
        raise InputError(f"'{out}' is a folder. Give --out the name of a file.")
    if shapes:
        from cartcore.training.shapes import train_shape_model

        with progress_bar(logged=True) as progress:
            model = train_shape_model(data, out, progress)
        say(f"Fitted {model.mode_count} modes to {model.outline_count} outlines.")
        say(f"Use it with --shape-model {out}")
        return
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError("Training needs PyTorch and ONNX: pip install 'cartcore[train]'.")
    from cartcore.training.fine_tune import fine_tune

    with progress_bar(logged=True) as progress:
        report = fine_tune(data, out, steps, seed, progress)
    say(f"Knees trained on: {report.trained_on}. Held out: {report.held_out}.")
    say(f"Subjects held out, going by the files' names: {', '.join(report.held_out_subjects)}.")
    say_table(
        {"Held-out Dice": name} | {part: figure(dice, ".3f") for part, dice in scores.items()}
        for name, scores in (("shipped", report.dice_before), ("fine-tuned", report.dice_after))
    )
    say(f"Use it with --model {out}")
