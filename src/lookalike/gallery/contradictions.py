"""Examples that were said to lack a label, and look just like that label's examples."""

from pathlib import PurePath

import numpy as np

from lookalike.gallery.examples import Example, Examples

Reasons = dict[int, tuple[str, Example | None]]  # by example number, each with the example that says otherwise
_ALIKE, _SAME_VIEW = 0.6, 0.9  # cosines of embeddings: the least that is suspect, and what always is
_SAMPLE = 200  # of a label's examples, to see how alike they are


def contradictions(examples: Examples) -> Reasons:
    """By every backbone, it must be as near to one of them as they are to each other."""
    records, found = examples.records, Reasons()
    embeddings = [kind.outputs["embedding"] for kind in examples.kinds.values() if kind.outputs]
    denying = [
        (number, each.labelling)
        for number, each in enumerate(records)
        if each.labelling.absent or each.labelling.shows_nothing
    ]
    for label, own in examples.members.items() if denying else ():
        if not (counters := [number for number, said in denying if label in said.absent or said.shows_nothing]):
            continue
        partners = np.full(len(counters), -1)
        if embeddings:
            suspect = np.ones(len(counters), bool)
            for rows in reversed(embeddings):
                theirs = rows[own].astype(np.float32)
                among = np.sort(theirs[:_SAMPLE] @ theirs.T)[:, -2] if len(own) > 1 else _SAME_VIEW
                cosines = rows[counters].astype(np.float32) @ theirs.T
                suspect &= cosines.max(axis=1) >= np.clip(np.median(among), _ALIKE, _SAME_VIEW)
            partners = np.where(suspect, own[cosines.argmax(axis=1)], -1)
        parts = {records[number].digest: number for number in own}
        for number, partner in zip(counters, partners.tolist(), strict=True):
            counter, how = records[number], "looks like"
            if (part := parts.get(counter.digest)) is not None and counter.box.holds(records[part].box):
                partner, how = part, "holds"
            if partner >= 0:
                lacking = "none of the labels" if counter.labelling.shows_nothing else f"no {label}"
                other = f"example {records[partner].id} of {label}, {PurePath(records[partner].name).name}"
                found[number] = f"is said to show {lacking}, but {how} {other}", records[partner]
    return found
