"""The float graph and its batches, on each provider that is installed. The CPU's stands in for the others."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from samples import sample
from scenes import save, scene, view

from lookalike import Gallery, LookalikeError, use_device
from lookalike.cli import main
from lookalike.features.devices import CPU, DEVICES
from lookalike.features.extractor import resize, unit
from lookalike.features.networks import runtime
from lookalike.features.networks.backbone import _networks
from lookalike.features.networks.dinov2 import Dinov2
from lookalike.features.networks.siglip2 import Siglip2
from lookalike.features.networks.vit import Graph

STAND_INS = {name: replace(DEVICES[name], provider=CPU.provider, options={}) for name in ("cuda", "coreml")}


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    monkeypatch.setenv("LOOKALIKE_DEVICE", "")  # so that it is put back
    for name, device in STAND_INS.items():
        if DEVICES[name].provider not in runtime.load_provider(CPU).get_available_providers():
            monkeypatch.setitem(DEVICES, name, device)
    yield
    for network in _networks.values():
        network._runners = {key: each for key, each in network._runners.items() if CPU in key}  # 400 MB less


@pytest.mark.parametrize(("backbone", "name"), [(Dinov2(), "cuda"), (Dinov2(), "coreml"), (Siglip2(), "cuda")])
def test_the_float_graph_agrees_with_the_8_bit_one(backbone, name):
    photos = [resize(sample(each), (400, 300)) for each in ("cat", "rocket", "coffee")]
    expected = [backbone.extract(photo).outputs for photo in photos]
    use_device(name)
    with ThreadPoolExecutor(3) as pool:
        found = [features.outputs for features in pool.map(backbone.extract, photos)]
    for ours, theirs in zip(found, expected, strict=True):
        assert not np.array_equal(ours["embedding"], theirs["embedding"])
        assert min(unit(ours[output]) @ unit(theirs[output]) for output in theirs) > 0.99


def test_a_gallery_made_on_the_cpu_answers_on_another_device(tmp_path):
    gallery = Gallery(tmp_path / "gallery")
    for seed in range(2):
        gallery.learn(save(scene(seed), tmp_path / f"{seed}.png"), label=f"scene {seed}", features="dinov2")
    use_device("cuda")
    assert gallery.identify(save(view(scene(1), 1), tmp_path / "query.png"))[0].label == "scene 1"


def test_calls_of_one_shape_that_wait_are_one_batch_and_each_gets_its_own_result(monkeypatch):
    sizes, started, go_on, arrived = [], threading.Event(), threading.Event(), threading.Semaphore(0)

    def doubled(batch):
        started.set()
        go_on.wait()
        sizes.append(batch["x"].shape[:2])
        if batch["x"].shape[1] == 4:
            raise LookalikeError("out of memory")
        return [2 * batch["x"]]

    class Announced(runtime.Future):
        def result(self):
            arrived.release()
            return super().result()

    monkeypatch.setattr(runtime, "Future", Announced)
    monkeypatch.setattr(runtime, "LARGEST_BATCH", 3)
    batches = runtime.Batches(doubled)
    photos = [np.full((1, tokens, 2), number) for number, tokens in enumerate([2, 2, 3, 2, 2, 3, 2, 4])]
    with ThreadPoolExecutor(len(photos)) as pool:
        calls = []
        for photo in photos:
            calls.append(pool.submit(batches, {"x": photo}))
            arrived.acquire()
            started.wait()
        go_on.set()
    assert sizes == [(1, 2), (3, 2), (1, 2), (2, 3), (1, 4)]
    assert str(calls.pop().exception()) == "out of memory"
    np.testing.assert_equal([call.result() for call in calls], [[2 * photo[0]] for photo in photos[:-1]])


def test_an_overflow_is_an_error_and_not_a_feature():
    graph = Graph({})
    model = graph.finish(["x"], [graph.node("Mul", "x", np.array(np.inf, np.float32))])
    with pytest.raises(LookalikeError, match="overflows in float16"):
        runtime.runner(model, DEVICES["cuda"])({"x": np.ones((1, 2, 2), np.float32)})


def test_a_missing_provider_is_refused_before_a_gallery_is_made(tmp_path, monkeypatch):
    monkeypatch.setitem(DEVICES, "cuda", replace(STAND_INS["cuda"], provider="AbsentExecutionProvider"))
    photo = save(scene(0), tmp_path / "a.png")
    result = CliRunner().invoke(main, ["learn", str(tmp_path / "g"), str(photo), "--label", "a", "--device", "cuda"])
    assert result.exit_code == 2
    assert 'uninstall onnxruntime onnxruntime-gpu` and then `pip install "onnxruntime-gpu[cuda,cudnn]"' in result.stderr
    assert not (tmp_path / "g").exists()


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_never_gives_way_to_the_cpu(monkeypatch):
    onnxruntime = runtime.load_provider(CPU)
    if (device := DEVICES["directml"]).provider in onnxruntime.get_available_providers():
        pytest.skip("it would start")
    monkeypatch.setattr(runtime, "load_provider", lambda device: onnxruntime)
    graph = Graph({})
    with pytest.raises(LookalikeError, match="DmlExecutionProvider failed"):
        runtime.runner(graph.finish(["x"], [graph.node("Neg", "x")]), device)


def test_a_misspelt_device_is_refused():
    with pytest.raises(LookalikeError, match="choose from cpu, cuda"):
        use_device("gpu")
