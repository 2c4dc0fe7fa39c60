"""Fit the weights of locating by maximum likelihood, and show what each signal is worth on other sets of photos.

python -m benchmarks.box_fitting DATA src/lookalike/methods/locate/weights.json --meshes FOLDER --held-out FOLDER
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.collages import SOURCES, collage_task
from benchmarks.fitting import minimised
from benchmarks.measure import fitting_parser
from benchmarks.tasks import some, spread, task_names, work_folder
from benchmarks.toys import toy_task
from lookalike import Gallery, workers
from lookalike.evaluation.truth import Truth, find_truths
from lookalike.gallery.labelling import find_examples
from lookalike.geometry.boxes import overlaps
from lookalike.methods.auto.fusion import Terms, sigmoid, weighted
from lookalike.methods.locate.candidates import candidate_signals
from lookalike.methods.locate.pipeline import Locator
from lookalike.methods.locate.tiles import Tiles
from lookalike.methods.query import Query
from lookalike.photos.photo import SAME_PLACE, PhotoRef
from lookalike.photos.sources import find
from lookalike.settings import Settings

PRIOR = ["1", "heat", "behind", "colour", "shape", "pose", "around", "continued", "colour_around", "at_edge", "level"]
_ALIGNED, _REGION = ["1", "overlay_share", "pattern"], ["1", "seconded", "span", "border", "colours", "similarity"]
STAGES = {
    "semantic aligned": [*_ALIGNED, "similarity", "similarity_behind", "agreement_behind"],
    "semantic region": [*_REGION, "contrast_behind", "agreement_behind"],
    "visual aligned": [*_ALIGNED, "similarity"],
    "visual region": [*_REGION, "cover", "cover_behind"],
    "keypoints aligned": [*_ALIGNED, "agreement_behind"],
}
_PHOTOS, _STRANGERS = 45, 6  # of each set, at most
_LOOSE, _TIGHT = 0.35, 0.65  # the overlaps between which a box goes from wrong to right
_FEWEST = 300  # boxes, for a set to count in full
_NOISE = 0.01


@dataclass(frozen=True, eq=False)
class Question:
    photos: str  # the set
    model: Locator
    truth: Truth


@dataclass(frozen=True, eq=False)
class Boxes:
    """Of one question."""

    photos: str
    signals: dict[str, np.ndarray]
    which: np.ndarray
    right: np.ndarray  # from 0 to 1, or NaN where the truth does not say

    def of_kind(self, kind: str) -> Boxes:
        own = self.signals["aligned"] == (kind == "aligned")
        return Boxes(self.photos, {n: each[own] for n, each in self.signals.items()}, self.which[own], self.right[own])


def questions(data: Path, meshes: Path) -> Iterator[Question]:
    """Each photo is asked of its task's gallery, and every other one of a gallery of one or three of its labels too."""
    tasks = {name.removeprefix("locate-"): data / "tasks" / name for name in task_names(data, "locate")}
    strangers = [Truth(PhotoRef(path, path.name)) for path in spread(sorted(data.glob("strangers/*")), _STRANGERS)]
    tasks |= {name: collage_task(data, name) for name in SOURCES} | {"toys": toy_task(data, meshes)}
    for name, stem in tasks.items():
        (gallery := Gallery(work_folder(data) / f"boxes of {name}")).learn(f"{stem}.train.csv")
        examples, rng = gallery.examples(), np.random.default_rng(list(name.encode()))
        truths = spread(find_truths(list(find(f"{stem}.test.csv", Counter())), find_examples), _PHOTOS)
        whole = Locator(examples, Settings())
        for number, truth in enumerate(truths + strangers):
            yield Question(name, whole, truth)
            if number % 2 == 0:
                shown = some(rng, [each.label for each in truth.annotations], rng.integers(2))
                labels = [*shown, *some(rng, list(examples.labels), 3)][: rng.choice([1, 1, 3])]
                kept = np.unique(np.concatenate([examples.members[label] for label in labels]))
                yield Question(name, Locator(examples.select(kept), Settings()), truth)


def rightness(question: Question, tiles: Tiles, edges: np.ndarray, label: int) -> float:
    name, box, truth = question.model.examples.labels[label], tiles.box(edges), question.truth
    own = [each for each in truth.annotations if each.label == name]
    sure, unsure = (overlaps(box, [e.box for e in own if e.unsure == side]).max(initial=0) for side in (False, True))
    is_known = sure >= SAME_PLACE or (unsure < SAME_PLACE and truth.covers(name))
    return float(np.clip((sure - _LOOSE) / (_TIGHT - _LOOSE), 0, 1)) if is_known else np.nan


@workers.serial_algebra()
def regions(question: Question) -> Boxes:
    model, tiles = question.model, _tiles(question)
    found = model.proposer.regions(tiles)
    signals = {name: np.array([each.signals[name] for each in found]) for name in found[0].signals}
    right = [rightness(question, tiles, each.edges, model.statements.labels_of[each.example][0]) for each in found]
    return Boxes(question.photos, signals, np.ones(len(found)), np.array(right))


@workers.serial_algebra()
def candidates(question: Question, prior: Terms) -> dict[str, Boxes]:
    """By stage: every proposal after the first step and after the last, and those of keypoints alone."""
    model, tiles = question.model, _tiles(question)
    proposals = replace(model.proposer, terms=prior)(tiles)
    crops = [(each, tiles.crop(each.edges)) for each in proposals]
    plain = Locator(model.examples, Settings(features=tuple(each.name for each in model.local)))
    staged = {
        "semantic": [model.judged(*each) for each in crops],
        "visual": [model.judged(*each, steps=1) for each in crops],
        "keypoints": [plain.judged(*each) for each in crops if "aligned" in each[0].signals],
    }
    return {
        stage: Boxes(
            question.photos,
            candidate_signals(found),
            np.array([each.which for each in found]),
            np.array([rightness(question, tiles, each.proposal.edges, each.label) for each in found]),
        )
        for stage, found in staged.items()
    }


def _tiles(question: Question) -> Tiles:
    question.model.prepare("locate")
    return Tiles.of(Query.read(question.truth.ref, question.model.extractors))


def _table(boxes: Sequence[Boxes], names: Sequence[str]) -> list[np.ndarray]:
    """The signals, share, truth and weight of each box whose truth is known. Each set of photos counts alike."""
    x = np.vstack([np.column_stack([weighted({name: 1}, each.signals) for name in names]) for each in boxes])
    which, right = np.concatenate([each.which for each in boxes]), np.concatenate([each.right for each in boxes])
    known, photos = ~np.isnan(right), np.repeat([each.photos for each in boxes], [len(each.right) for each in boxes])
    _, sets, counts = np.unique(photos[known], return_inverse=True, return_counts=True)
    counts = np.maximum(counts, _FEWEST)
    return [x[known], which[known], right[known], 1 / counts[sets] / len(counts)]


def _loss(logits: np.ndarray, which: np.ndarray, right: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    shown = sigmoid(logits)
    p = (1 - _NOISE) * shown * which + _NOISE / 100
    slope = weights * (p - right) / (p * (1 - p)) * (1 - _NOISE) * which * shown * (1 - shown)
    return -weights @ (right * np.log(p) + (1 - right) * np.log(1 - p)), slope


def fit(boxes: Sequence[Boxes], names: Sequence[str], without: str | None = None) -> Terms:
    x, *rest = _table([each for each in boxes if each.photos != without], names)
    return minimised(lambda logits: _loss(logits, *rest), x, names)


def held_out_loss(boxes: Sequence[Boxes], names: Sequence[str]) -> float:
    losses = []
    for photos in sorted({each.photos for each in boxes}):
        x, *rest = _table([each for each in boxes if each.photos == photos], names)
        losses.append(_loss(x @ list(fit(boxes, names, photos).values()), *rest)[0])
    return float(np.mean(losses))


def write(priors: dict[str | None, Terms], staged: dict[str, list[Boxes]], output: Path, held_out: Path | None) -> None:
    for name in priors if held_out else [None]:
        terms = {"prior": priors[name]} | {stage: fit(staged[stage], STAGES[stage], name) for stage in STAGES}
        (path := held_out / "locate" / f"{name}.json" if name else output).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(terms, indent=1) + "\n")


def main() -> None:
    parser = fitting_parser(__doc__, "locate/SET.json, fitted without that set")
    parser.add_argument("--meshes", type=Path, required=True, help="CGAL's data/meshes, for `benchmarks.toys`")
    arguments = parser.parse_args()
    asked = list(questions(arguments.data, arguments.meshes))
    proposed, sets = workers.fan_out(regions, asked), sorted({each.photos for each in asked})
    priors = {name: fit(proposed, PRIOR, name) for name in [None, *sets]}
    judged = workers.fan_out(lambda each: candidates(each, priors[each.photos]), asked)
    staged = {key: [each[stage].of_kind(kind) for each in judged] for key in STAGES for stage, kind in [key.split()]}
    write(priors, staged, arguments.output, arguments.held_out)
    print("| Stage | Signals | Log loss |\n|---|---|---:|")
    for stage, names in STAGES.items():
        for signal in names:
            loss = held_out_loss(staged[stage], [name for name in names if name == "1" or name != signal])
            print(f"| {stage} | {'all' if signal == '1' else f'without `{signal}`'} | {loss:.3f} |")


if __name__ == "__main__":
    main()
