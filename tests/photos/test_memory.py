import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from photos.files import blank_webp, png_header, saved
from PIL import Image

from lookalike.errors import PhotoError
from lookalike.photos import reading


@pytest.mark.parametrize(("memory", "together"), [(1, 1), (5 * 10**6, 2)])
def test_threads_decode_together_only_what_fits_in_memory(scene, monkeypatch, memory, together):
    data, flatten = saved(scene(400, 300), "PNG"), reading.flatten
    barrier, inside, counts = threading.Barrier(together), [], []

    def counted(image):
        inside.append(image)
        barrier.wait(60)
        threading.Event().wait(0.02)  # time for any other thread to come in
        counts.append(len(inside))
        inside.pop()
        return flatten(image)

    monkeypatch.setattr(reading, "MEMORY", memory)
    monkeypatch.setattr(reading, "flatten", counted)
    with ThreadPoolExecutor(6) as pool:
        assert len(list(pool.map(reading.read_photo, [data] * 6, [50] * 6))) == 6
    assert max(counts) == together


@pytest.mark.parametrize("size", [(100_000_000, 1), (1, 100_000_000)])
def test_an_endless_strip_is_refused_from_the_header(size):
    with pytest.raises(PhotoError, match="1,000,000 to a side"):
        reading.read_photo(png_header(*size), 500)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_AS")
def test_running_out_of_memory_is_not_called_damage(tmp_path):
    (tmp_path / "a.webp").write_bytes(blank_webp(16000, 16000))
    (tmp_path / "b.webp").write_bytes(blank_webp(2600, 2600))
    Image.new("L", (7000, 7000)).save(tmp_path / "c.jpg", progressive=True)
    script = """if True:
        import resource, sys, psutil
        from lookalike.photos import reading, webp
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 64 * 10**6, -1))
        for path in sys.argv[1:]:
            try:
                reading.read_photo(path, 100)
            except Exception as error:
                print(error)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, *tmp_path.iterdir()], text=True)
    assert printed.splitlines() == ["there is not enough memory to decode it"] * 3
