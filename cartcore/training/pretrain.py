"""Train the shipped U-Net on simulated knees: `python -m cartcore.training.pretrain --help`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

from cartcore.simulate.skeleton import Skeleton
from cartcore.simulate.tissues import Tissue
from cartcore.threads import thread_count
from cartcore.training.atlases import ANATOMY_HELP, atlas_skeletons
from cartcore.training.batches import Pool
from cartcore.training.fitting import best_device, fit
from cartcore.training.slabs import UNET_STREAM, Slab, simulate_slabs
from cartcore.training.unet import UNet, to_onnx


class _Knees(Dataset[list[Slab]]):
    def __init__(self, count: int, seed: int, atlases: list[Skeleton]) -> None:
        self.count, self.seed, self.atlases = count, seed, atlases

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> list[Any]:
        with threadpool_limits(1):
            slabs = simulate_slabs([self.seed, UNET_STREAM, index], self.atlases)
        # Tensors cross between processes in shared memory; arrays would be copied.
        return [
            (torch.from_numpy(slab.layers), replace(slab, layers=slab.truth[:0])) for slab in slabs
        ]


def _slab_stream(knees: _Knees) -> Iterator[Slab]:
    workers = max(thread_count() - 1, 1)
    for slabs in DataLoader(knees, batch_size=None, num_workers=workers, collate_fn=list):
        for layers, slab in slabs:
            yield replace(slab, layers=layers.numpy())


def pretrain(
    anatomy: Annotated[Path, typer.Option(help=ANATOMY_HELP)],
    work: Annotated[Path, typer.Option(help="Gets unet.onnx and checkpoint.npz.")],
    steps: int = 20000,
    knees: Annotated[int, typer.Option(help="How many knees to generate along the way.")] = 600,
    batch_size: int = 64,
    crop_px: Annotated[int, typer.Option(min=64, max=256, help="A multiple of 32.")] = 256,
    learning_rate: float = 3e-3,
    pool_slabs: Annotated[int, typer.Option(help="Slabs held at once, 40 MB each.")] = 200,
    seed: int = 1,
    start_from: Annotated[Path | None, typer.Option(help="An earlier checkpoint.npz.")] = None,
) -> None:
    """Train the U-Net on simulated knees, on a GPU if there is one."""
    work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    network = UNet()
    if start_from:
        network.load_state_dict(
            {key: torch.tensor(value) for key, value in np.load(start_from).items()}
        )
    slabs = _slab_stream(_Knees(knees, seed, atlas_skeletons(anatomy, work)))
    started = time.monotonic()
    first = [next(slabs) for _ in range(min(30, 2 * knees))]
    pool = Pool(min(pool_slabs, 2 * knees), len(Tissue), best_device(), seed)
    while first:
        pool.add(first.pop())
    losses = []
    for step, loss in enumerate(
        fit(network, pool, steps, batch_size, crop_px, learning_rate), start=1
    ):
        while pool.added < 2 * knees * step / steps:
            pool.add(next(slabs))
        losses.append(loss)
        if step % 500 == 0 or step == steps:
            state: Any = {key: value.cpu().numpy() for key, value in network.state_dict().items()}
            np.savez(work / "checkpoint.npz", **state)
            seconds = time.monotonic() - started
            typer.echo(f"step {step}: loss {torch.stack(losses).mean():.4f}, {seconds:.0f} s")
            losses.clear()
    (work / "unet.onnx").write_bytes(to_onnx(network))


if __name__ == "__main__":
    typer.run(pretrain)
