import faiss
import numpy as np
import pytest

from lookalike.search import MISSING, Segments, nearest
from lookalike.search.approximate import Codebook, InvertedLists, exact_distances


def indexed(dim, width, count=2000):
    rows = np.random.default_rng(dim).integers(0, 256, (count, dim), np.uint8)
    codebook = Codebook.fit(rows[:512], 16, width)
    return rows, codebook, InvertedLists(codebook, *codebook.encode(rows, np.arange(count)))


@pytest.mark.parametrize(("dim", "width"), [(128, 4), (128, 2), (33, 2), (7, 1)])
def test_the_candidates_of_a_slightly_changed_row_include_it(dim, width):
    rows, codebook, lists = indexed(dim, width)
    queries = rows[::10] ^ 3
    assert codebook.fits(dim) and not codebook.fits(dim + 1)
    assert (lists.candidates(queries, 4, 4) == np.arange(0, len(rows), 10)[:, None]).any(axis=1).all()


def test_a_code_names_the_nearest_centroid_and_words():
    rows, codebook, _ = indexed(33, 2)
    lists, codes = codebook.encode(rows, np.arange(100, 300))
    np.testing.assert_array_equal(lists, nearest(Segments.of([codebook.centroids]), rows[100:300], 1).indices.ravel())
    squared = ((codebook.floats(rows[100:300]).reshape(200, -1, 1, 2) - codebook.words) ** 2).sum(axis=3)
    words = np.dstack([codes & 15, codes >> 4]).reshape(200, -1, 1)
    np.testing.assert_array_equal(np.take_along_axis(squared, words, axis=2)[..., 0], squared.min(axis=2))


def test_too_few_rows_in_the_probed_lists_leave_missing_candidates():
    rows, _, lists = indexed(128, 4, count=20)
    found = lists.candidates(rows, 1, 20)
    assert (found == -1).any()
    squared = ((rows[found].astype(int) - rows[:, None]) ** 2).sum(axis=2)
    np.testing.assert_array_equal(exact_distances(rows, rows, found), np.where(found < 0, MISSING, squared))


def test_the_callers_own_faiss_keeps_its_threads():
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(3)
    rows, _, lists = indexed(128, 4, count=100)
    lists.candidates(rows, 2, 2)
    assert faiss.omp_get_max_threads() == 3
    faiss.omp_set_num_threads(before)
