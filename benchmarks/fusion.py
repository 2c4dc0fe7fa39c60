"""Fit the default method's weights, and show what each signal is worth on photos that they were not fitted to.

python -m benchmarks.fusion DATA src/lookalike/recognition/auto/weights.json
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from benchmarks.episodes import Question, questions
from benchmarks.fitting import balanced, fit
from lookalike.methods.auto.fusion import Fusion, sigmoid

_CLOSE = "crowded*crowded"  # local detail decides where the embedding cannot tell the labels apart
_WHICH = ["nearest*spacious", "ridge*several", f"patch_votes*{_CLOSE}", f"cover_by_one*{_CLOSE}", "single", "tight"]
_WHETHER = [
    "1",
    "cover",
    "colourless_cover*crowded",
    "patch_votes",
    "ridge",
    "centroid",
    "tight",
    "tight*several",
    "odds",
]
TERMS = {
    "glance": (_WHICH, _WHETHER),
    "both": ([*_WHICH, f"keypoint_votes*{_CLOSE}", "agreement"], [*_WHETHER, "distinct", "own_agreement"]),
    "keypoints": (["keypoint_votes", "distinct", "agreement"], ["1", "own_agreement"]),
}
_CAUTION = 1.5  # keypoints that do not align say nothing either way, and most photos show none of the labels
_CONTEXT = {"1", "several", "spacious", "odds"}


def fitted(asked: Iterable[tuple[str, Question]], output: Path) -> None:
    stages: dict[str, list[Question]] = {"both": [], "keypoints": []}
    for stage, question in asked:
        stages[stage].append(question)
    stages["glance"] = stages["both"]  # its signals are among theirs
    weights = {stage: asdict(fit(stages[stage], *terms)) for stage, terms in TERMS.items()}
    weights["keypoints"]["whether"]["1"] = round(weights["keypoints"]["whether"]["1"] - _CAUTION, 3)
    output.write_text(json.dumps(weights, indent=2) + "\n")

    close, terms = stages["both"], TERMS["both"]
    print(f"{len(close):,} questions\n\n| Weights | Error, % | Log loss of the confidence |\n|---|---:|---:|")
    _row("Fitted to all sets", close, [Fusion(**weights["both"])] * len(close))
    _held_out("Fitted to the other sets", close, terms)
    for signal in sorted({name for part in terms for term in part for name in term.split("*")} - _CONTEXT):
        _held_out(f"… without `{signal}`", [_without(each, signal) for each in close], terms)
    _held_out("… DINOv2 alone", close, TERMS["glance"])
    _held_out("… RootSIFT alone", stages["keypoints"], TERMS["keypoints"])


def _without(question: Question, signal: str) -> Question:
    constant = np.full(len(question.right), 0.5)
    names = [signal, "spacious"] if signal == "crowded" else [signal]
    return replace(question, signals=question.signals | dict.fromkeys(names, constant))


def _held_out(name: str, asked: Sequence[Question], terms: tuple[list[str], list[str]]) -> None:
    sets = {each.photos for each in asked}
    fusions = {photos: fit([each for each in asked if each.photos != photos], *terms) for photos in sets}
    _row(name, asked, [fusions[each.photos] for each in asked])


def _row(name: str, asked: Sequence[Question], fusions: Sequence[Fusion]) -> None:
    right, confidence = np.zeros(len(asked), bool), np.zeros(len(asked))
    for number, (each, fusion) in enumerate(zip(asked, fusions, strict=True)):
        shares, logits = fusion.judge(each.signals, each.rivals)
        best = np.where(each.answerable, shares, -np.inf).argmax()
        right[number], confidence[number] = each.right[best], np.exp(shares[best]) * sigmoid(logits[best])
    weights, taught = balanced(asked), np.array([each.kind == "taught" for each in asked])
    loss = -weights @ np.log(np.where(right, confidence, 1 - confidence).clip(1e-3))
    print(f"| {name} | {100 * np.average(~right[taught], weights=weights[taught]):.1f} | {loss:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of photos and tasks")
    parser.add_argument("output", type=Path, help="where to write the weights")
    arguments = parser.parse_args()
    fitted(questions(arguments.data), arguments.output)
