"""The default method on a GPU, from files to answers, beside transformers' SigLIP 2 in float16 on the same GPU.

The galleries are made on the CPU, and answer on both. The peer needs PyTorch and transformers, and lookalike needs
onnxruntime-gpu.
"""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.library import mostly_unrelated
from benchmarks.measure import Row, best_of, print_table
from benchmarks.tasks import LANDMARKS, learned, read_rows, spread
from lookalike import Library, use_device, workers
from lookalike.batch.memory import keep_freed_memory

TASKS = LANDMARKS, "identify-objects-1", "identify-flowers-1", "identify-products-1"
PHOTOS = 300  # of each task
PEER_BATCH, PEER_BATCHES = 64, 4  # the peer goes over the photos again until each of its workers has had this many


class Files:
    """A data set for PyTorch. The scaling of the bytes is left to the GPU."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return PEER_BATCH * PEER_BATCHES * workers.threads()

    def __getitem__(self, number: int) -> np.ndarray:
        with Image.open(self.paths[number % len(self.paths)]) as image:
            image.draft("RGB", (224, 224))
            return np.array(image.convert("RGB").resize((224, 224), Image.BILINEAR))


def peer_rates(lists: Sequence[Sequence[str]], device: str, random_weights: bool) -> list[float]:
    """Photos a second for each list, with a process on every core to decode them, whose start is not counted."""
    import torch
    from transformers import SiglipVisionConfig, SiglipVisionModel

    with torch.device(device):
        model = (
            SiglipVisionModel(SiglipVisionConfig())  # whose defaults are that model's sizes
            if random_weights
            else SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224")
        )
        model, classifier = model.half().eval(), torch.nn.Linear(768, 24).half()

    @torch.inference_mode()
    def answer(loader: torch.utils.data.DataLoader) -> None:
        batches = (each.to(device, non_blocking=True).permute(0, 3, 1, 2).half() / 127.5 - 1 for each in loader)
        torch.cat([classifier(model(batch).pooler_output).softmax(1) for batch in batches]).cpu()

    rates = []
    for files in map(Files, lists):
        loader = torch.utils.data.DataLoader(
            files,
            PEER_BATCH,
            num_workers=workers.threads(),
            pin_memory=True,
            persistent_workers=True,
            multiprocessing_context="fork",
        )
        rates.append(len(files) / best_of(1, partial(answer, loader))[0])
    return rates


def run(data: Path, tasks: Sequence[str] = TASKS, device: str = "cuda", random_weights: bool = False) -> Iterator[Row]:
    keep_freed_memory()
    asked = {task: (task, [path for path, _ in spread(read_rows(data, task, "test"), PHOTOS)]) for task in tasks}
    asked["nine in ten unrelated"] = LANDMARKS, (unrelated := mostly_unrelated(data, 400))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:  # so that it has left the GPU after
        rates = apart.submit(peer_rates, [paths for _, paths in asked.values()], device, random_weights).result()
    peer = "transformers, float16" + ", random weights" * random_weights

    def compared(name: str, job: Callable[[], object], photos: int, theirs: float) -> Iterator[Row]:
        ours, on_cpu = (photos / each for each in best_of(2, partial(on, device, job), partial(on, "cpu", job)))
        yield Row(name, ours, theirs, "photos/s", peer)
        yield Row(name, ours, on_cpu, "photos/s", "lookalike on the CPU")

    for (name, (task, paths)), theirs in zip(asked.items(), rates, strict=True):
        identify = partial(on("cpu", partial(learned, data, task)).identify, paths)
        yield from compared(f"identify, {name}", identify, len(paths), theirs)
        same = [ours.label == its.label for ours, its in zip(on(device, identify), on("cpu", identify), strict=True)]
        yield Row(f"Its answers that are the CPU's, of {len(paths)}", 100 * np.mean(same), None, "%")
    yield from compared("scan", partial(scan, unrelated), len(unrelated), rates[-1])


def on[R](device: str, job: Callable[[], R]) -> R:
    use_device(device)
    return job()


def scan(paths: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Library(Path(folder) / "library").scan(paths)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of photos and tasks")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--random-weights", action="store_true", help="for the peer: no download, and the same speed")
    print_table(run(**vars(parser.parse_args())))
