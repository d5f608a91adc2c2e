"""Train the shipped U-Net on simulated knees: `python -m cartcore.training.pretrain --help`."""

import multiprocessing
import time
from collections import deque
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from threadpoolctl import threadpool_limits

from cartcore.simulate.materials import Material
from cartcore.threads import thread_count
from cartcore.training.batches import Pool
from cartcore.training.fitting import Fitter, best_device
from cartcore.training.muon import Muon
from cartcore.training.oai import ANATOMY_HELP
from cartcore.training.slabs import SLABS_A_KNEE, TRAINING_STREAM, Slab, simulate_slabs
from cartcore.training.unet import Convolution, UNet, from_onnx, to_onnx

_REPORT_STEPS = 1000


def _simulated(seed: list[int], anatomy: Path) -> list[tuple[Any, Slab]]:
    with threadpool_limits(1):
        slabs = simulate_slabs(seed, anatomy)
    # Tensors cross between processes in shared memory; arrays would be copied.
    return [(torch.from_numpy(slab.layers), replace(slab, layers=slab.truth[:0])) for slab in slabs]


def _optimisers(network: UNet, learning_rate: float) -> list[torch.optim.Optimizer]:
    kernels = [each.weights.weight for each in network.modules() if isinstance(each, Convolution)]
    others = [each for each in network.parameters() if not any(each is own for own in kernels)]
    adam = torch.optim.AdamW(others, learning_rate, betas=(0.9, 0.98), weight_decay=0, fused=True)
    widths = sorted({len(kernel) for kernel in kernels})
    alike = ([kernel for kernel in kernels if len(kernel) == width] for width in widths)
    return [*(Muon(group, learning_rate) for group in alike), adam]


def pretrain(
    anatomy: Annotated[Path, typer.Option(help=ANATOMY_HELP)],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    start_from: Annotated[Path | None, typer.Option(help="An earlier ONNX file.")] = None,
    steps: int = 20000,
    minutes: Annotated[float, typer.Option(help="Cut the steps short to end by then.")] = 1e9,
    knees: Annotated[int, typer.Option(help="At most so many are simulated on the way.")] = 1000,
    batch_size: int = 128,
    crop_px: Annotated[int, typer.Option(min=64, max=256, help="A multiple of 32.")] = 256,
    learning_rate: float = 2e-3,
    pool_slabs: Annotated[int, typer.Option(help="Slabs held at once, 46 MB each.")] = 200,
    bfloat16: Annotated[bool, typer.Option(help="Twice as fast on a CPU that has it.")] = False,
    seed: int = 1,
) -> None:
    """Train the U-Net on simulated knees, on a GPU if there is one."""
    deadline = time.monotonic() + 60 * minutes
    out.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    processes = max(thread_count() - 1, 1)
    workers = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
    seeds = deque([seed, TRAINING_STREAM, knee] for knee in range(knees))
    coming: list[Future[list[tuple[Any, Slab]]]] = []
    pool = Pool(min(pool_slabs, SLABS_A_KNEE * knees), len(Material), best_device(), seed)

    def restock(share_done: float) -> None:
        """Take in the finished knees, and order more, spread over the run."""
        for knee in [knee for knee in coming if knee.done()]:
            coming.remove(knee)
            for layers, slab in knee.result():
                pool.add(replace(slab, layers=layers.numpy()))
        while (
            seeds and len(coming) < 6 * processes and len(seeds) > knees * (0.8 - 1.2 * share_done)
        ):
            coming.append(workers.submit(_simulated, seeds.popleft(), anatomy))

    try:
        restock(0)
        coming[0].result()
        restock(0)
        network = UNet()
        if start_from:
            network = from_onnx(start_from).to(pool.device)
            network.unfold(pool.draw(min(batch_size, 32), crop_px).slices)
        network.to(pool.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        fitter = Fitter(network, _optimisers(network, learning_rate), bfloat16)
        if pool.device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            pool.compile()
            fitter.compile()
        # The first step compiles, so the clock starts after it.
        losses = [fitter.step(pool.draw(batch_size, crop_px), 0)]
        started = time.monotonic()
        for step in range(1, steps + 1):
            seconds = time.monotonic() - started
            share_done = max((step - 0.5) / steps, seconds / max(deadline - started, 1e-3))
            restock(share_done)
            losses.append(fitter.step(pool.draw(batch_size, crop_px), share_done))
            if step % _REPORT_STEPS == 0 or step == steps or share_done >= 1:
                loss, simulated = torch.stack(losses).mean(), pool.added // SLABS_A_KNEE
                typer.echo(f"step {step}: loss {loss:.4f}, {simulated} knees, {seconds:.0f} s")
                losses.clear()
                out.write_bytes(to_onnx(network))
            if share_done >= 1:
                break
    finally:
        workers.shutdown(cancel_futures=True)


if __name__ == "__main__":
    typer.run(pretrain)
