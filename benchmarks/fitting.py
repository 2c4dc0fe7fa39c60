"""Fit the default method's weights by maximum likelihood, and show what each signal is worth on other sets of photos.

python -m benchmarks.fitting DATA src/lookalike/methods/auto/weights.json --held-out FOLDER
python -m benchmarks.fitting DATA src/lookalike/methods/auto/weights.json --only-words --photos 45
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.episodes import is_everyday, photo_sets, thinned
from benchmarks.measure import fitting_parser
from benchmarks.signals import Question, mean_outputs, ordinary, questions
from benchmarks.wording import is_named, word_questions
from lookalike.methods.auto.fusion import Terms, Weights, shares, sigmoid, weighted

WHICH = {
    "every": ["scarcity", "agreement"],
    "semantic": ["contrast"],
    "visual": ["contrast", "patch_votes"],
    "keypoints": ["keypoint_votes", "distinct"],
}
WHETHER = {
    "identify": ["1", "response", "expected", "contrast", "tightness", "scarcity", "lead"],
    "tag": ["1", "response", "expected", "similarity", "tightness", "scarcity", "lead"],
    "keypoints": ["1", "lead"],
}
_STAGES = "semantic", "visual", "keypoints"
# The photos that the probabilities expect: ones chosen to be named, or a whole library, in which most show nothing.
CHOSEN, LIBRARY = (
    {"taught": 0.55, "untaught": 0.25, "unrelated": 0.2},
    {"taught": 0.35, "untaught": 0.2, "unrelated": 0.45},
)
_NOISE = 0.01  # the share of labels taken to be wrong, so that a mislabelled photo cannot bend the weights
_SHRINKAGE = 1e-5


def fit(asked: Sequence[Question], means: dict[str, np.ndarray], without: str = "") -> Weights:
    """With every signal but that one. The terms that all stages share are the default features'."""
    staged = {stage: [each for each in asked if each.stage == stage] for stage in _STAGES}
    ranking, present = (
        {key: [n for n in names if n != without] for key, names in of.items()} for of in (WHICH, WHETHER)
    )
    default = _fit_which(staged["semantic"], ranking["every"] + ranking["semantic"])
    which = {key: {name: default[name] for name in ranking[key]} for key in ("every", "semantic")}
    which |= {stage: _fit_which(staged[stage], ranking[stage], which["every"]) for stage in _STAGES[1:]}
    weights, networks = Weights(which, {}, {}, means), staged["semantic"] + staged["visual"]
    whether = {  # keypoints that do not align say nothing either way, so that stage must not expect to be shown a label
        "identify": _fit_whether(networks, weights, present["identify"], "identify", CHOSEN),
        "tag": _fit_whether(networks, weights, present["tag"], "tag", LIBRARY),
        "keypoints": _fit_whether(staged["keypoints"], weights, present["keypoints"], "identify", LIBRARY),
    }
    return replace(weights, whether=whether)


def fit_words(asked: Sequence[Question], weights: Weights, everyday: Collection[str]) -> Weights:
    """The photos' weights stay. A label with words alone has a `words_share` of 1, and any other has 0.

    A tag is one of several things in an ordinary photo, and has half the cosine of a name that says all of a photo. So
    tags are fitted to the `everyday` sets, unless those are held out.
    """
    alone = [each for each in asked if each.stage == "words"]
    mixed = [each for each in asked if each.stage == "mixed"]
    offset, slope = _fit_which(alone + mixed, ["words_share", "words"], weights.which_terms("semantic")).values()
    words = {"which": {"1": offset, "words": slope}}
    by_words = replace(weights, which={"every": {}, "words": words["which"]})
    tagged = [each for each in alone if each.photos in everyday] or alone
    for verb, own, mix in ("identify", alone, CHOSEN), ("tag", tagged, LIBRARY):
        words[verb] = _fit_whether(own, by_words, ["1", "words"], verb, mix)
    return replace(weights, words=words)


def _fit_which(asked: Sequence[Question], names: Sequence[str], fixed: Terms | None = None) -> Terms:
    asked = [each for each in asked if each.truth.any()]
    x, truth = np.vstack([_columns(each, names) for each in asked]), np.concatenate([each.truth for each in asked])
    sizes, weights = np.array([len(each.truth) for each in asked]), CHOSEN["taught"] * _balanced(asked, {"taught": 1})
    starts, owner = sizes.cumsum() - sizes, np.repeat(np.arange(len(sizes)), sizes)
    given = np.concatenate([weighted(fixed or {}, each.signals) for each in asked])

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logits = logits + given
        softmax = np.exp(logits - np.logaddexp.reduceat(logits, starts)[owner])
        hit = np.add.reduceat(softmax * truth, starts)
        likelihood = (1 - 2 * _NOISE) * hit + 2 * _NOISE / sizes
        return -weights @ np.log(likelihood), (weights * (1 - 2 * _NOISE) / likelihood)[owner] * softmax * (
            hit[owner] - truth
        )

    return minimised(loss, x, names)


def _fit_whether(
    asked: Sequence[Question], ranking: Weights, names: Sequence[str], verb: str, mix: dict[str, float]
) -> Terms:
    """Such that its logistic function, times a label's share, is the chance that the label is right."""
    x, truth, share, weights = _decisions(asked, ranking, names, verb, mix)

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        shown = sigmoid(logits)
        p = shown * share + _NOISE / 2
        return -weights @ np.log(np.where(truth, p, 1 - p)), weights * (p - truth) / (p * (1 - p)) * share * shown * (
            1 - shown
        )

    return minimised(loss, x, names)


def _decisions(
    asked: Sequence[Question], ranking: Weights, names: Sequence[str], verb: str, mix: dict[str, float]
) -> list[np.ndarray]:
    """The signals, truth, share and weight of each question's first candidate or, for tags, of its every label."""
    rows = []
    for each, weight in zip(asked, _balanced(asked, mix), strict=True):
        logits = weighted(ranking.which_terms(each.stage), each.signals)
        judged = slice(None) if verb == "tag" else [logits.argmax()]
        share = (1 - _NOISE) * shares(logits, logits, each.rivalry[verb], verb)[judged]
        rows.append((_columns(each, names)[judged], each.truth[judged], share, np.full(len(share), weight)))
    return [np.concatenate(each) for each in zip(*rows, strict=True)]


def _columns(question: Question, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([weighted({name: 1}, question.signals) for name in names])


def _balanced(asked: Sequence[Question], mix: dict[str, float]) -> np.ndarray:
    """Each set of photos counts alike, and each kind of question by its share of the mix."""
    counts, sets = Counter((each.photos, each.kind) for each in asked), len({each.photos for each in asked})
    return np.array([mix[each.kind] / counts[each.photos, each.kind] / sets for each in asked])


def minimised(loss: Callable, x: np.ndarray, names: Sequence[str]) -> Terms:
    def objective(w: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(x @ w)
        return value + _SHRINKAGE * w @ w, slope @ x + 2 * _SHRINKAGE * w

    found = minimize(objective, np.zeros(len(names)), jac=True, method="BFGS", options={"gtol": 1e-5})
    return {name: round(float(weight), 2) for name, weight in zip(names, found.x, strict=True)}


def held_out(asked: Sequence[Question], stage: str, without: str) -> tuple[float, float]:
    """The error in percent and the confidence's log loss, as means over the sets, each with the others' weights."""
    figures = []
    for photos in sorted({each.photos for each in asked}):
        weights = fit([each for each in asked if each.photos != photos], {}, without)
        own = [each for each in asked if each.stage == stage and each.photos == photos]
        whether = weights.whether_terms(stage, "identify")
        x, truth, share, mix = _decisions(own, weights, list(whether), "identify", CHOSEN)
        p = sigmoid(x @ list(whether.values())) * share + _NOISE / 2
        figures.append(
            (100 * np.mean(~truth[[each.kind == "taught" for each in own]]), -mix @ np.log(np.where(truth, p, 1 - p)))
        )
    return tuple(np.mean(figures, axis=0))


def ablations(asked: Sequence[Question]) -> Iterable[str]:
    yield "| Stage | Signals | Error, % | Log loss of the confidence |\n|---|---|---:|---:|"
    default = {*WHICH["every"], *WHETHER["identify"]} - {"1", "contrast"}
    for stage in _STAGES:
        for signal in ["", *sorted(default if stage == "semantic" else {*WHICH[stage]} - {"contrast"})]:
            error, loss = held_out(asked, stage, signal)
            yield f"| {stage} | {f'without `{signal}`' if signal else 'all'} | {error:.1f} | {loss:.3f} |"


def write(weights: Weights, path: Path) -> None:
    means = {name: mean.astype(float).round(4).tolist() for name, mean in weights.ordinary.items()}
    text = json.dumps(asdict(weights) | {"ordinary": means}, indent=1)
    path.write_text(re.sub(r"\[[^]]*]|{[^{}[]*}", lambda row: json.dumps(json.loads(row[0])), text) + "\n")


def main() -> None:
    parser = fitting_parser(__doc__, "SET.json, fitted without that set of photos")
    parser.add_argument("--only-words", action="store_true", help="keep the other weights that the output has")
    parser.add_argument("--photos", type=int, help="fit the words' weights to about this many photos of each set")
    arguments = parser.parse_args()
    sets, asked = photo_sets(arguments.data), []
    if arguments.only_words:
        fitted = dict.fromkeys([None, *sets], Weights.load(arguments.output))
    else:
        means = mean_outputs(sets)
        for name in sets:
            asked += questions(name, sets, Weights({}, {}, {}, ordinary(means, sets, name)))
        without = [None, *(sets if arguments.held_out else ())]
        fitted = {name: fit([q for q in asked if q.photos != name], ordinary(means, sets, name)) for name in without}
    few = thinned(sets, arguments.photos) if arguments.photos else sets
    named, everyday = ([name for name in sets if test(sets[name])] for test in (is_named, is_everyday))
    worded = [each for name in named for each in word_questions(name, few, fitted[None])]
    write(fit_words(worded, fitted[None], everyday), arguments.output)
    for name in sets if arguments.held_out else ():
        arguments.held_out.mkdir(exist_ok=True)
        others = [each for each in worded if each.photos != name]
        write(fit_words(others, fitted[name], everyday), arguments.held_out / f"{name}.json")
    for line in ablations(asked) if asked else ():
        print(line, flush=True)


if __name__ == "__main__":
    main()
