import json
import os
import re
import shutil
import socket
import sys
import threading
import zlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import psutil
import pytest
import safetensors.numpy
from samples import sample
from scenes import save, scene, view

from lookalike import Gallery, LookalikeError, workers
from lookalike.features.extractor import resize
from lookalike.features.networks import runtime, weights
from lookalike.features.networks.backbone import converted
from lookalike.features.networks.dinov2 import Dinov2, Dinov2Base
from lookalike.features.networks.siglip2 import Siglip2
from lookalike.features.networks.vit import Graph
from lookalike.features.networks.weights import Checkpoint

DINOV2 = Dinov2()
every_backbone = pytest.mark.parametrize("backbone", [DINOV2, Dinov2Base(), Siglip2()], ids=lambda each: each.name)
REFERENCE = Path(__file__).with_name("transformers.json")


@pytest.fixture
def small_model(tmp_path):
    """A folder that holds DINOv2-small alone."""
    (folder := tmp_path / "weights").mkdir()
    shutil.copy(weights._fetched(DINOV2.checkpoint), folder)
    return folder


def offline(tmp_path):
    return {
        **os.environ,
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "LOOKALIKE_CACHE": str(tmp_path / "cache"),
    }


def embedding(backbone, pixels):
    return backbone.extract(pixels).outputs["embedding"].astype(float)


@pytest.mark.parametrize("size", [(320, 240), (90, 400), (500, 9), (1, 1)])
def test_patches_tile_a_photo_of_any_shape(size):
    found = DINOV2.extract(resize(scene(0), size))
    assert 220 <= len(found.descriptors) <= 256
    assert np.median(np.linalg.norm(found.descriptors - 128.0, axis=1)) == pytest.approx(512, rel=0.08)
    assert np.allclose(found.keypoints[:, :2].mean(axis=0), np.divide(size, 2))
    assert np.isfinite(DINOV2.pack(found.outputs)).all()


@every_backbone
def test_outputs_have_their_stated_lengths_and_two_views_are_nearer_than_two_things(backbone):
    outputs = backbone.extract(np.zeros((1, 9, 3), np.uint8)).outputs
    assert {name: len(each) for name, each in outputs.items()} == backbone.outputs
    np.testing.assert_equal(backbone.unpack(backbone.pack(outputs)), outputs)
    first, again, other = (embedding(backbone, each) for each in (scene(0), view(scene(0), 1), scene(1)))
    assert first @ first == pytest.approx(1, abs=0.01)
    assert first @ again > first @ other


@pytest.mark.parametrize("backbone", [DINOV2, Siglip2()], ids=lambda each: each.name)
def test_a_lone_photo_has_every_thread_and_the_very_outputs_of_one_in_a_batch(backbone, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_THREADS", "3")
    cores, pixels = runtime.Cores(backbone.assets()["graph"]), scene(0)
    monkeypatch.setattr(backbone.network, "run", lambda **inputs: cores(inputs))
    alone, in_batch = backbone.extract(pixels), workers.submit(backbone.extract, pixels).result()
    np.testing.assert_equal(vars(alone), vars(in_batch))
    assert [each.get_session_options().intra_op_num_threads for each in cores._sessions.values()] == [3, 1]


@pytest.fixture
def product(tmp_path, monkeypatch):
    """What a new session makes of one input, by a graph that has a megabyte of weights."""
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))
    rng = np.random.default_rng(0)
    graph = Graph({"a.weight": rng.random((1024, 1024), "f4"), "a.bias": np.zeros(1024, "f4")})
    model, inputs = graph.finish(["x"], graph.linears("x", ["a"])), {"x": rng.random((1, 2, 1024), "f4")}
    sessions = []  # so that they stay open
    return lambda: sessions.append(runtime.Cores(model)) or sessions[-1](inputs)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's account of mapped pages")
def test_sessions_share_one_copy_of_the_weights(product):
    np.testing.assert_equal(product(), product())
    (mapped,) = (each for each in psutil.Process().memory_maps() if each.path.startswith(os.environ["LOOKALIKE_CACHE"]))
    assert mapped.rss >= 2 * 2**20 and mapped.pss < 0.7 * mapped.rss


@pytest.mark.posix
def test_packed_weights_that_are_damaged_or_cannot_be_written_change_no_output(product, tmp_path, monkeypatch):
    expected = product()
    for file in list(tmp_path.glob("models/*.packed/*")):
        whole = file.read_bytes()
        for damaged in b"", whole.replace(b"2", b"3"):
            file.unlink()
            file.write_bytes(damaged)
            np.testing.assert_equal(product(), expected)
            assert file.read_bytes() != damaged
    monkeypatch.setenv("LOOKALIKE_CACHE", str(file / "within a file"))
    np.testing.assert_equal(product(), expected)


def fitted(backbone, name):
    return resize(sample(name), backbone.input_size(400, 300))


@every_backbone
def test_the_embedding_is_the_one_that_transformers_gave(backbone):
    expected = np.array(json.loads(REFERENCE.read_text())[backbone.name], float)
    assert embedding(backbone, fitted(backbone, "coffee")) @ expected / np.linalg.norm(expected) > 0.98


@pytest.mark.reference
@every_backbone
def test_the_graph_agrees_with_transformers(backbone):
    """It also checks `transformers.json`, which holds the embeddings of the coffee, times 1,000."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(backbone.checkpoint.repository, revision=backbone.checkpoint.revision)
    mean, deviation = (0.5, 0.5) if backbone.name == "siglip2" else ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    for name in "astronaut", "chelsea", "coffee":
        scaled = (fitted(backbone, name) / 255 - mean) / deviation
        with torch.no_grad():
            theirs = getattr(model, "vision_model", model)(torch.tensor(scaled.transpose(2, 0, 1)[None]).float())
        pooled, tokens = (torch.nn.functional.normalize(each, dim=-1)[0].numpy() for each in theirs[1::-1])
        found = backbone.describe(fitted(backbone, name))
        assert found.outputs["embedding"] @ pooled > 0.98
        assert not backbone.dim or ((found.descriptors - 128.0) / 512 * tokens[1:]).sum(axis=1).mean() > 0.97
    np.testing.assert_allclose(json.loads(REFERENCE.read_text())[backbone.name], 1000 * pooled, atol=1)


def test_offline_without_weights_it_says_how_to_go_on_and_makes_nothing(command, tmp_path):
    photo = save(scene(0), tmp_path / "a.jpg")
    done = command("learn", tmp_path / "gallery", photo, "--label", "a", env=offline(tmp_path))
    assert done.returncode == 2 and "--features sift" in done.stderr and "--weights" in done.stderr
    assert not (tmp_path / "gallery").exists()


def test_with_no_network_the_first_run_fails_at_once_in_one_line(command, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # and never listening
        hub = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": "*"}
        learn = "learn", tmp_path / "gallery", save(scene(0), tmp_path / "a.jpg"), "--label", "a", "--features"
        for features in "dinov2", "siglip2":
            done = command(*learn, features, env=offline(tmp_path) | hub)
            (line,) = done.stderr.splitlines()  # each retry would print its own
            assert done.returncode == 2 and line.startswith("error: cannot download")


def test_the_graph_does_not_change_without_its_conversion_number():
    """Galleries tell by that number whether their features still fit. Raise it, and then put the new graph's here."""
    graph = DINOV2.convert(DINOV2.checkpoint.tensors(weights._fetched(DINOV2.checkpoint)))["graph"]
    nodes = onnx.load_from_string(graph.tobytes()).graph.node
    assert (DINOV2.conversion, zlib.crc32(b"".join(each.SerializeToString() for each in nodes))) == (3, 2815633088)


def test_weights_come_from_a_named_folder_and_others_are_refused(command, small_model, tmp_path):
    photo, gallery = save(scene(0), tmp_path / "a.jpg"), tmp_path / "gallery"
    learn = "learn", gallery, photo, "--label", "a", "--weights", small_model
    done = command(*learn, "--features", "dinov2-base", env=offline(tmp_path))
    assert done.returncode == 2 and "dinov2-base" in done.stderr and not gallery.exists()
    assert command(*learn, env=offline(tmp_path)).returncode == 0
    shutil.rmtree(tmp_path / "cache" / "models")
    with (small_model / weights.FILE).open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(bytes(4))
    done = command("identify", gallery, photo, "--weights", small_model, env=offline(tmp_path))
    assert done.returncode == 2 and DINOV2.sha256 in done.stderr


TENSORS = {
    "text.a": np.zeros(300_000, "f4"),
    "vision.a": np.arange(200_000, dtype="f4"),
    "vision.b": np.ones((2, 3), "f4"),
}
PARTIAL = Checkpoint("makers/model", "0" * 40, ("b", (2, 3)), "vision.")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves `TENSORS` by range, counts the bytes, and hangs up after its `allowance`."""
    content = safetensors.numpy.save(TENSORS)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self.send_response(206)
            self.send_header("Content-Length", last + 1 - first)
            self.end_headers()
            part = content[first : last + 1][: server.allowance]
            server.sent += len(part)
            self.wfile.write(part)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.sent, server.allowance = 0, None
        (tmp_path / "whole.safetensors").write_bytes(content)
        server.digest = PARTIAL.digest(tmp_path / "whole.safetensors")
        monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, **__: f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_only_the_needed_tensors_are_fetched_and_a_broken_download_goes_on(hub):
    hub.allowance = 600_000
    with pytest.raises(LookalikeError, match="cannot download"):
        converted(PARTIAL, hub.digest, None, dict, 1)
    np.testing.assert_equal(converted(PARTIAL, hub.digest, None, dict, 1), {"a": TENSORS["vision.a"], "b": 1})
    assert hub.sent < 1.1 * TENSORS["vision.a"].nbytes


def test_a_damaged_conversion_is_made_again(hub, tmp_path):
    converted(PARTIAL, hub.digest, None, dict, 1)
    (stored,) = tmp_path.glob("cache/models/*.npz")
    stored.write_bytes(stored.read_bytes().replace(np.float32(7).tobytes(), bytes(4)))
    assert converted(PARTIAL, hub.digest, None, dict, 1)["a"][7] == 7


def test_a_whole_checkpoint_in_a_subfolder_serves_without_a_download(hub, tmp_path):
    (tmp_path / "weights/any name").mkdir(parents=True)
    (tmp_path / "whole.safetensors").rename(tmp_path / "weights/any name" / weights.FILE)
    assert converted(PARTIAL, hub.digest, tmp_path / "weights", dict, 1).keys() == {"a", "b"}
    assert hub.sent == 0 and replace(PARTIAL, mark=("b", (3, 2))).file_in(tmp_path / "weights") is None


def test_a_folder_with_the_visual_backbone_alone_gives_the_light_choice_and_says_so(command, small_model, tmp_path):
    photo, gallery = save(scene(0), tmp_path / "a.jpg"), tmp_path / "gallery"
    done = command("learn", gallery, photo, "--label", "a", "--weights", small_model, env=offline(tmp_path))
    assert done.stderr.startswith("the weights folder has no siglip2, so the features are rootsift,dinov2")
    assert list(Gallery(gallery).examples().kinds) == ["rootsift", "dinov2"]
