"""Fit the weights of `search` and `discover` by maximum likelihood, and score them on other sets of photos.

python -m benchmarks.retrieval DATA src/lookalike/methods/retrieval/weights.json --held-out FOLDER
"""

import copy
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.libraries import Episode, average_precision, bcubed, episodes, scanned, set_names, task_sets
from benchmarks.measure import fitting_parser
from benchmarks.packages import MADE
from lookalike import workers
from lookalike.library.photos import Photos
from lookalike.methods.auto.fusion import Terms, weighted
from lookalike.methods.auto.statements import Signals
from lookalike.methods.query import Query
from lookalike.methods.retrieval import searching, signature, weights
from lookalike.methods.retrieval.grouping import Tree
from lookalike.methods.retrieval.neighbours import nearest_photos
from lookalike.methods.retrieval.signature import EMBEDDING
from lookalike.methods.retrieval.verification import Picture
from lookalike.photos.photo import PhotoRef

_GROUPINGS = 4  # episodes that are grouped, for each one that is searched as well
_STRANGERS = 0.02  # of a thing: what a merge of everyday photos loses. They have no labels, and a few do show one thing
_FEW = 4  # a library of fewer things counts for less
_SHRINKAGE = 2e-5


@dataclass(frozen=True, eq=False)
class Case:
    """One query's shortlist, or one library's merges."""

    photos: str  # which set it is from
    signals: Signals
    truth: np.ndarray  # whether each is right
    worth: np.ndarray
    labels: np.ndarray  # of the library's photos, with −1 for a stranger
    tree: Tree | None = None


def without_semantic(photos: Photos) -> Photos:
    """The library that the light features would have made."""
    light = copy.copy(photos)
    light.extractors = tuple(each for each in photos.extractors if getattr(each, "role", "") != "semantic")
    light.vectors = photos.vectors | {EMBEDDING: signature.embedding(light.extractors, photos.outputs(slice(None)))}
    return light


def held(episode: Episode, numbers: dict[str, int]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Its library's numbers, their labels as numbers, and the names of those."""
    names = sorted({label for _, label in episode.library} - {""})
    labels = [names.index(label) if label else -1 for _, label in episode.library]
    return np.array([numbers[ref.name] for ref, _ in episode.library]), np.array(labels), names


def searches(name: str, episode: Episode, photos: Photos, numbers: dict[str, int]) -> Iterator[Case]:
    """Each hit counts alike. Any weight that depended on the truth would bend the probabilities."""
    library, labels, names = held(episode, numbers)
    shown = np.full(len(photos.ids), -2)
    shown[library] = labels

    def asked(query: tuple[PhotoRef, str]) -> Case:
        ref, label = query
        if ref.box:
            embedding, picture = searching.described(photos, Query.read(ref, photos.extractors))
        else:
            embedding, picture = photos.vectors[EMBEDDING][numbers[ref.name]], Picture.stored(photos, numbers[ref.name])
        nearest = nearest_photos(photos, embedding, searching.SHORTLIST, shown > -2)
        truth = shown[nearest] == (names.index(label) if label in names else -2)
        signals = searching.signals(searching.findings(photos, embedding, picture, nearest))
        return Case(name, signals, truth, np.ones(len(truth)), labels)

    return workers.ordered_map(asked, episode.queries)


def merges(name: str, episode: Episode, photos: Photos, numbers: dict[str, int]) -> Case:
    """A merge is right if it raises BCubed's precision and recall together, and is worth as much as it changes them.

    Only this set's things are scored, or weights that were fitted without another set would still have learned from it.
    """
    library, labels, names = held(episode, numbers)
    tree = Tree.of(photos.vectors[EMBEDDING][library])
    counts = np.zeros((2 * len(tree.merges) + 1, len(names) + 1))
    np.add.at(counts, (tree.views, labels), 1)
    for node, pair in enumerate(tree.merges, len(tree.merges) + 1):
        counts[node] = counts[pair].sum(axis=0)
    sizes, things = counts.sum(axis=1, keepdims=True), counts[-1, :-1]
    is_own = np.array([each.startswith(f"{name}/") for each in names], bool)
    score = (counts[:, :-1] ** 2 / things * (1 / sizes + 1 / things)) @ is_own
    gain = score[len(tree.merges) + 1 :] - score[tree.merges].sum(axis=1)
    gain[(counts[:, -1:] == sizes)[tree.merges, 0].all(axis=1)] = -_STRANGERS
    scored = np.where(np.append(is_own, False)[labels], labels, -1)
    return Case(name, tree.signals, gain > 0, np.abs(gain) / max(is_own.sum(), _FEW), scored, tree)


def fit(cases: Sequence[Case]) -> Terms:
    """Each real set of photos counts alike, and the made sets as one together."""
    names, totals = list(cases[0].signals), Counter()
    for each in cases:
        totals[each.photos] += (1 if each.tree else each.truth.sum()) * (len(MADE) if each.photos in MADE else 1)
    x = np.vstack([np.column_stack([each.signals[name] for name in names]) for each in cases])
    truth = np.concatenate([each.truth for each in cases])
    worth = np.concatenate([each.worth / totals[each.photos] for each in cases])
    model = LogisticRegression(alpha=_SHRINKAGE * (worth @ truth), solver="newton-cholesky", tol=1e-7)
    model.fit(x, truth, worth)
    return dict(
        zip(["1", *names], np.append(model.intercept_, model.coef_).astype(float).round(2).tolist(), strict=True)
    )


def scores(cases: Sequence[Case], terms: Terms) -> np.ndarray:
    """Mean average precision or BCubed F1, and then precision and recall."""
    if cases[0].tree:
        cuts = [
            (each.tree.cut(terms), each.labels) for each in cases if np.bincount(each.labels + 1)[1:].max(initial=0) > 1
        ]
        return np.mean([bcubed([np.flatnonzero(cut == n) for n in set(cut)], labels) for cut, labels in cuts], axis=0)
    odds = [weighted(terms, each.signals) for each in cases]
    ranked = [average_precision(one, each.truth) for one, each in zip(odds, cases, strict=True) if each.truth.any()]
    sure, truth = np.concatenate(odds) >= 0, np.concatenate([each.truth for each in cases])
    return np.array([np.mean(ranked), (sure & truth).sum() / max(sure.sum(), 1), sure[truth].mean()])


@workers.serial_algebra()
def all_cases(data: Path, count: int) -> dict[str, dict[str, list[Case]]]:
    """By stage and verb."""
    (everything, numbers), found = scanned(data), {}
    for photos in everything, without_semantic(everything):
        own = found[weights.stage(photos)] = {"search": [], "discover": []}
        for name in set_names(data):
            drawn = list(episodes(data, name, _GROUPINGS * count))
            own["discover"] += workers.fan_out(partial(merges, name, photos=photos, numbers=numbers), drawn)
            searched = drawn[: count if photos is everything else (count + 2) // 3]
            own["search"] += [case for each in searched for case in searches(name, each, photos, numbers)]
    return found


def write(cases: dict[str, dict[str, list[Case]]], without: Sequence[str], path: Path) -> None:
    fitted = {
        stage: {verb: fit([each for each in own if each.photos not in without]) for verb, own in verbs.items()}
        for stage, verbs in cases.items()
    }
    path.write_text(json.dumps(fitted, indent=1) + "\n")


def main() -> None:
    parser = fitting_parser(__doc__, "weights fitted without each set")
    parser.add_argument("--episodes", type=int, default=18, help="how many libraries of each set to search")
    arguments = parser.parse_args()
    cases = all_cases(arguments.data, arguments.episodes)
    write(cases, [], arguments.output)
    left_out = [task_sets(arguments.data, "discover-things"), *([name] for name in set_names(arguments.data))]
    for sets in left_out if arguments.held_out else ():
        (folder := arguments.held_out / "retrieval").mkdir(parents=True, exist_ok=True)
        write(cases, sets, folder / f"{'+'.join(sets)}.json")
    print("| Stage | Verb | Set, with the others' weights | Score | Precision | Recall |\n|---|---|---|--:|--:|--:|")
    for stage, verb, own in ((stage, *each) for stage, verbs in cases.items() for each in verbs.items()):
        for name in set_names(arguments.data):
            figures = scores([e for e in own if e.photos == name], fit([e for e in own if e.photos != name]))
            print(f"| {stage} | {verb} | {name} |", *(f"{each:.3f} |" for each in figures), flush=True)


if __name__ == "__main__":
    main()
