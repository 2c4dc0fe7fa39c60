"""Embed the everyday words of concepts.txt, which a model listed, for the default method.

python -m benchmarks.concepts
"""

import re
from pathlib import Path

import numpy as np

from lookalike import workers
from lookalike.features.extractor import new_extractors
from lookalike.methods.auto.concepts import VOCABULARY


def main() -> None:
    words = re.split(r", |\n", Path(__file__).with_suffix(".txt").read_text().strip())
    (semantic,) = new_extractors("siglip2")
    embeddings = np.array(workers.fan_out(lambda word: semantic.embed_words(f"a photo of {word}."), words))
    centred = embeddings - embeddings.mean(axis=0)
    np.save(VOCABULARY, np.rint(127 * centred / np.abs(centred).max(axis=1, keepdims=True)).astype(np.int8))


if __name__ == "__main__":
    main()
