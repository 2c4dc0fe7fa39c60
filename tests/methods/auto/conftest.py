import shutil

import pytest
from samples import THINGS, sample

from lookalike import Gallery


@pytest.fixture(scope="session")
def _things(tmp_path_factory):
    gallery = Gallery(tmp_path_factory.mktemp("things"))
    for name in THINGS:
        gallery.learn(sample(name), label=name)
    return gallery.path


@pytest.fixture
def things(_things, tmp_path):
    """A default gallery with one example of each of `THINGS`."""
    return Gallery(shutil.copytree(_things, tmp_path / "things"))
