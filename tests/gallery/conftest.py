import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from scenes import save, scene

from lookalike import Gallery


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Twelve small photos, quick to learn, each in a folder of its own. Do not change it."""
    folder = tmp_path_factory.mktemp("small")
    for number in range(12):
        save(scene(50 + number, (96, 72)), folder / f"thing{number:02}" / "0.jpg")
    return folder


@pytest.fixture
def whole(tmp_path, small):
    """A SIFT gallery of `small`."""
    gallery = Gallery(tmp_path / "whole")
    gallery.learn(small, features="sift")
    return gallery


@pytest.fixture
def released(tmp_path):
    """A copy of one of the galleries that the first release wrote."""
    return lambda name="format-1": Gallery(shutil.copytree(Path(__file__).with_name(name), tmp_path / name))


@pytest.fixture
def sql(gallery):
    """Change a gallery behind its back."""

    def run(script, gallery=gallery):
        with closing(sqlite3.connect(gallery.path / "gallery.sqlite")) as db:
            db.executescript(script)

    return run


@pytest.fixture(scope="session")
def contents():
    return lambda folder: {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="session")
def stored():
    """All that a gallery holds of each example, by the digest of its pixels."""

    def read(gallery):
        examples = gallery.examples()
        every = map(examples.described, range(len(examples)))
        return {
            each.example.digest: (
                each.example.labelling,
                each.copy,
                each.features["sift"].descriptors.tobytes(),
                each.features["sift"].keypoints.tobytes(),
            )
            for each in every
        }

    return read
