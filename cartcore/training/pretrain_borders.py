"""Train the shipped border network: `python -m cartcore.training.pretrain_borders --help`."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from threadpoolctl import threadpool_limits

from cartcore.io.sources.atomic import write_file
from cartcore.locate.columns import Columns
from cartcore.locate.model import BORDER_WEIGHTS, FAST_WEIGHTS, load_model
from cartcore.threads import thread_count
from cartcore.training.atlases import ANATOMY_HELP, atlas_skeletons
from cartcore.training.border_examples import BorderExample, simulate_examples
from cartcore.training.border_fitting import fit_borders
from cartcore.training.border_network import BorderNetwork, to_onnx
from cartcore.training.slabs import BORDER_STREAM


def _write_knee(anatomy: Path, work: Path, seed: int, index: int) -> Path:
    """One knee's examples in a file, so that a run that is stopped goes on where it was."""
    path = work / "examples" / f"{seed}-{index}.npz"
    if not path.exists():
        os.environ["CARTCORE_THREADS"] = "1"
        torch.set_num_threads(1)
        atlases, model = atlas_skeletons(anatomy, work), load_model(work / FAST_WEIGHTS.name)
        with threadpool_limits(1):
            examples = simulate_examples([seed, BORDER_STREAM, index], atlases, model)
        arrays: list[Any] = [each for columns, true_mm in examples for each in (*columns, true_mm)]
        np.savez(buffer := BytesIO(), *arrays)
        write_file(path, buffer.getvalue())
    return path


def read_examples(path: Path) -> list[BorderExample]:
    with np.load(path) as stored:
        arrays = list(stored.values())
    size = len(Columns._fields)
    return [
        BorderExample(Columns(*arrays[at : at + size]), arrays[at + size])
        for at in range(0, len(arrays), size + 1)
    ]


def pretrain_borders(
    anatomy: Annotated[Path, typer.Option(help=ANATOMY_HELP)],
    work: Annotated[Path, typer.Option(help="Holds unet-int8.onnx, and gets borders.onnx.")],
    knees: int = 320,
    steps: int = 7000,
    seed: int = 3,
) -> None:
    """Train the border network on the U-Net's results for simulated knees, on the CPU."""
    atlas_skeletons(anatomy, work)
    with ProcessPoolExecutor(thread_count(), get_context("spawn")) as pool:
        paths = pool.map(partial(_write_knee, anatomy, work, seed), range(knees))
        examples = [example for path in paths for example in read_examples(path)]
    torch.manual_seed(seed)
    network, losses = BorderNetwork(), []
    for step, loss in enumerate(fit_borders(network, examples, steps), start=1):
        losses.append(loss)
        if step % 1000 == 0 or step == steps:
            typer.echo(f"step {step}: loss {np.mean(losses):.4f}")
            write_file(work / BORDER_WEIGHTS.name, to_onnx(network))
            losses.clear()


if __name__ == "__main__":
    typer.run(pretrain_borders)
