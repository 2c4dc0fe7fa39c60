"""Whether saying something true ever makes the default method's other answers worse."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.episodes import is_everyday, photo_sets
from benchmarks.measure import Row, main
from benchmarks.tasks import LANDMARKS, Rows, learned, read_rows, set_of, some, spread, work_folder
from lookalike import Gallery
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef

STATEMENTS, JUDGED = 50, 100
_FALL, _RISE = 3, 2  # points of `right` and of `wrong` that one statement may cost


def run(data: Path) -> Iterator[Row]:
    """Six ways in which teaching can do harm, and then users who say true things of all kinds in random order."""
    with tempfile.TemporaryDirectory() as folder:
        yield from cases(data, Path(folder))
        yield from users(data, Path(folder))


def say(gallery: Gallery, rows: Rows, absent: str | None = None) -> Gallery:
    """That each photo has its labels, or none; or else only that it lacks one."""
    said = (
        Labelling(absent=frozenset([absent])) if absent else Labelling(labels, complete=not labels)
        for _, labels in rows
    )
    gallery.learn([PhotoRef(path, path, each) for (path, _), each in zip(rows, said, strict=True)])
    return gallery


def judged(data: Path, gallery: Gallery, rows: Rows, verb: str = "identify") -> np.ndarray:
    """The percentages of the photos that are given a right label, and a wrong one."""
    answers = gallery.answers(verb, [path for path, _ in rows], cache=work_folder(data))
    given = [set(each.tags) if verb == "tag" else {each.label} - {None} for each in answers]
    return 100 * np.mean(
        [(bool(a & labels), bool(a - labels)) for a, (_, labels) in zip(given, rows, strict=True)], axis=0
    )


def of(rows: Rows, *labels: str) -> Rows:
    return [row for row in rows if not row[1].isdisjoint(labels)]


def cases(data: Path, folder: Path) -> Iterator[Row]:
    def change(name: str, after: np.ndarray, before: np.ndarray) -> Iterator[Row]:
        return (Row(name, after[n], before[n], unit, "before") for n, unit in enumerate(["% right", "% wrong"]))

    cartons = read_rows(data, "identify-products-1", "test")
    gallery, real = learned(data, "identify-products-1", folder=folder / "a"), of(cartons, "Arla-Standard-Milk")[:1]
    asked = spread([row for row in cartons if row not in real], JUDGED)
    before = judged(data, gallery, asked)
    yield from change("Catalogue pictures, and then one real photo", judged(data, say(gallery, real), asked), before)

    train, test = (read_rows(data, LANDMARKS, part) for part in ("train", "test"))
    denied, late = "eiffel_tower", "louvre"
    others = sorted({label for _, labels in train for label in labels} - {denied, late})[:4]
    taught, asked = [row for label in others for row in of(train, label)[:3]], spread(of(test, *others), 40)
    for verb in "identify", "tag":
        gallery = say(Gallery(folder / f"b-{verb}"), taught + of(train, denied)[:3])
        before = judged(data, gallery, asked, verb)
        say(gallery, [row for label in others for row in of(train, label)[3:]], absent=denied)
        yield from change(
            f"{verb}, after 'has no {denied}' of other landmarks", judged(data, gallery, asked, verb), before
        )

    asked, figures = spread(of(test, late), 14), []
    for number, earlier in enumerate([[], *([(path, frozenset())] for path, _ in of(train, late)[2:7])]):
        gallery = say(Gallery(folder / f"c-{number}"), taught + earlier)
        figures.append(judged(data, say(gallery, of(train, late)[:2]), asked))
    yield from change(
        f"'None of these' of the {late} before it is taught, worst of 5", min(figures[1:], key=tuple), figures[0]
    )

    gallery = say(say(Gallery(folder / "d"), of(train, late)[:3]), asked, absent=late)
    yield Row("Photos that keep a tag that was rejected on them", judged(data, gallery, asked, "tag")[0], None, "%")

    strangers = [(str(path), frozenset()) for path in sorted((data / "strangers").rglob("*.jpg"))[:50]]
    train, test = (read_rows(data, "tag-pair-5", part) for part in ("train", "test"))
    for count in 3, 4, 5:
        gallery = say(
            Gallery(folder / f"e-{count}"), [row for label in ("dog", "sunset") for row in of(train, label)[:count]]
        )
        name = f"Two concepts, {count} examples each"
        yield Row(f"{name}: true cases tagged", judged(data, gallery, of(test, "dog", "sunset"), "tag")[0], None, "%")
        yield Row(f"{name}: strangers tagged", judged(data, gallery, strangers, "tag")[1], None, "%")

    train, test = (read_rows(data, "open-products", part) for part in ("train", "test"))
    labels, cartons = (
        sorted({min(labels) for _, labels in train})[::4],
        [row for row in test if set_of(data, row[0]) != "strangers"],
    )
    for count in 1, 3, 5:
        galleries = {label: say(Gallery(folder / f"f-{count}-{label}"), of(train, label)[:count]) for label in labels}
        own = [judged(data, each, of(cartons, label))[0] for label, each in galleries.items()]
        rest = [
            judged(data, each, spread([r for r in cartons if label not in r[1]], 30))[1]
            for label, each in galleries.items()
        ]
        yield Row(f"One carton, {count} examples: its photos named", float(np.mean(own)), None, "%")
        yield Row(f"One carton, {count} examples: other cartons accepted", float(np.mean(rest)), None, "%")


def users(data: Path, folder: Path) -> Iterator[Row]:
    """Each starts from one example of each label, and is judged on photos of which about a third show none."""
    steps, ends = [], []
    for name, tasks in photo_sets(data).items():
        rng, rows = (
            np.random.default_rng(list(name.encode())),
            sorted({*tasks[0][0], *tasks[0][1]}, key=lambda row: row[0]),
        )
        every = sorted({label for _, labels in rows for label in labels})
        each = min(len(of(rows, label)) for label in every)
        fewest = -(-JUDGED // each)  # labels, for there to be photos enough
        if is_everyday(tasks) or fewest > min(10, len(every) - 2):
            continue
        labels = some(rng, every, rng.integers(fewest, min(10, len(every) - 2) + 1))
        taught = some(rng, of(rows, *labels), len(rows))
        untaught = [(path, frozenset()) for path, held in some(rng, rows, len(rows)) if held.isdisjoint(labels)]
        first = [of(taught, label)[0] for label in labels]
        taught, count = [row for row in taught if row not in first], 2 * JUDGED // 3
        asked, spare = (
            taught[:count] + untaught[: JUDGED - count],
            taught[count:][:35] + untaught[JUDGED - count :][:15],
        )
        gallery = say(Gallery(folder / name), first)
        figures = [judged(data, gallery, asked)]
        for row in some(rng, spare, STATEMENTS):
            lacking = [label for label in labels if label not in row[1]]
            say(gallery, [row], some(rng, lacking, 1)[0] if lacking and rng.random() < 0.3 else None)
            figures.append(judged(data, gallery, asked))
        steps += [right >= -_FALL and wrong <= _RISE for right, wrong in np.diff(figures, axis=0).round()]
        ends.append((figures[-1] - figures[0]) @ [1, -1] >= 0)
        for column, unit in enumerate(["% right", "% wrong"]):
            yield Row(
                f"{name}, {len(labels)} labels, {len(figures) - 1} statements",
                figures[-1][column],
                figures[0][column],
                unit,
                "at first",
            )
    yield Row(
        f"Statements that cost at most {_FALL} right and {_RISE} wrong, of {len(steps)}",
        100 * np.mean(steps),
        None,
        "%",
    )
    yield Row(f"Users whose right less wrong ends no lower, of {len(ends)}", 100 * np.mean(ends), None, "%")


if __name__ == "__main__":
    main(run)
