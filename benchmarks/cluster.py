"""What Ray adds to a run, on a cluster of this machine's own cores."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, best_of, environment, main
from benchmarks.tasks import LANDMARKS, learned, photos_to_ask
from lookalike import workers
from lookalike.batch.connection import import_ray, loopback_only
from lookalike.batch.memory import keep_freed_memory


def run(data: Path, photos: int = 400, repeats: int = 3, features: str | None = None, **options: Any) -> Iterator[Row]:
    """Two worker nodes on loopback, beside a local run on as many cores. Each run ships its gallery and model anew."""
    ray = import_ray()
    from ray.cluster_utils import Cluster

    keep_freed_memory()  # as in the command and in the workers, or the local run would be at a disadvantage
    cores = max(1, workers.threads() // 2)
    with tempfile.TemporaryDirectory() as name, loopback_only(), environment("LOOKALIKE_THREADS", str(2 * cores)):
        gallery, others = learned(data, LANDMARKS, features, Path(name) / "gallery"), photos_to_ask(data, LANDMARKS)
        paths = list(itertools.islice(itertools.cycle(others), photos))
        contents = [path.read_bytes() for path in paths]
        node = {"object_store_memory": 1 << 30}
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node})
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=cores, **node)
            ray.init(cluster.address, log_to_driver=False, logging_level="error")
            if gallery.identify(paths, cluster="auto", **options) != gallery.identify(paths, **options):
                raise AssertionError("the cluster's answers differ from a local run's")
            local, shared, sent = best_of(
                repeats,
                lambda: gallery.identify(paths, **options),
                lambda: gallery.identify(paths, cluster="auto", **options),
                lambda: gallery.identify(contents, cluster="auto", **options),
                warm_up=False,
            )
        finally:
            ray.shutdown()
            cluster.shutdown()
    ms, peer = 1000 / photos, f"{2 * cores} local threads"
    yield Row("identify on two Ray nodes, a photo on shared storage", shared * ms, local * ms, "ms", peer)
    yield Row("identify on two Ray nodes, a photo sent by the driver", sent * ms, local * ms, "ms", peer)


if __name__ == "__main__":
    main(run)
