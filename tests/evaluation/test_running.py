import json
import shutil
from dataclasses import fields

import lxml.html
import numpy as np
import pytest
from literal import examples_of, made_up
from scenes import save, scene

from lookalike import LookalikeError, evaluation
from lookalike.settings import METHODS, Settings, methods_taking

VOTE = {"method": "feature-vote"}


def evaluate(examples, sweep=False, **options):
    return evaluation.evaluate(examples, Settings(**options), sweep=sweep)


@pytest.mark.parametrize("verb", ["identify", "tag"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_scored_on_photos_and_by_leave_one_out(gallery, photos, method, verb):
    for sources in ([photos], []):
        found = gallery.evaluate(*sources, method=method, verb=verb)
        assert found["top1_accuracy" if verb == "identify" else "mean_average_precision"] == 1
        assert (len(found.outcomes), found.leave_one_out) == (6, not sources)
        assert len(found.warnings) == 1 and "false accepts were not measured" in found.warnings[0]
    taken = {each.name for each in fields(Settings) if method in (methods_taking(each.name) or [method])}
    assert taken | {"extractors", "revision", "version"} <= json.loads(json.dumps(found.to_dict()))["settings"].keys()


def test_answers_are_those_of_identify(gallery, photos):
    assert [each.answer for each in gallery.evaluate(photos, **VOTE).outcomes] == gallery.identify(photos, **VOTE)


def test_an_example_cannot_find_itself(gallery):
    gallery.learn(scene(7), scene(8), label="unlike")
    missed = {each.label: each.recall < 1 for each in gallery.evaluate(**VOTE, min_confidence=0.7).scores.labels}
    assert missed == {"arch": False, "bridge": False, "tower": False, "unlike": True}


def test_a_label_with_one_example_is_left_out_of_leave_one_out_with_a_warning(gallery):
    gallery.learn(scene(7), label="lone")
    found = gallery.evaluate(**VOTE)
    assert len(found.outcomes) == 6
    assert found.warnings[0] == "labels with one example are left out of leave-one-out: lone"
    with pytest.raises(LookalikeError, match="needs a label with two examples"):
        evaluate(gallery.examples().select([0, 2]), **VOTE)


def test_a_renamed_example_among_the_test_photos_is_warned_of(gallery, examples, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "test")
    shutil.copy(examples / "arch" / "0.jpg", folder / "arch" / "again.jpg")
    warning = gallery.evaluate(folder, **VOTE).warnings[0]
    assert "also examples" in warning and "again.jpg" in warning


def test_strangers_should_be_unknown_and_unreadable_photos_count_in_no_score(gallery, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "test")
    save(scene(9), folder / "other" / "1.jpg")
    (folder / "arch" / "broken.jpg").write_bytes(b"not a photo")
    lenient, strict = (gallery.evaluate(folder, **VOTE, min_confidence=each) for each in (0, 0.8))
    assert (lenient["accuracy"], lenient["false_accept"], strict["accuracy"], strict["false_accept"]) == (
        6 / 7,
        1,
        1,
        0,
    )
    assert "other" in strict.warnings[0] and len(strict.failures) == 1


def test_test_photos_with_only_other_labels_are_refused(gallery, photos):
    with pytest.raises(LookalikeError, match="none of the test photos' labels: Arch"):
        gallery.evaluate(photos / "arch", label="Arch", **VOTE)


def hard_examples(labels):
    rng = np.random.default_rng(0)
    things = {label: made_up(rng, 2) for label in "abc"}
    return examples_of([made_up(rng, 25, like=things[rng.choice([*its, *its, *"abc"])]) for its in labels], labels)


def test_the_sweep_agrees_with_running_each_setting_alone():
    examples = hard_examples(list("abc") * 6)
    found = evaluate(examples, **VOTE, sweep=True)
    sweep = found.sweep
    assert (sweep.feature_vote_accuracy, sweep.feature_vote_macro_f1) == (found["accuracy"], found["macro_f1"])
    assert (len(sweep.functions), sweep.ratios[0].ratio, sweep.ratios[-1].ratio) == (20, 0, 1)
    assert len({each.accuracy for each in sweep.functions}) > 5
    for number, each in enumerate([*sweep.functions, *sweep.ratios[::5]]):
        k = 1 + number % 7
        alone = evaluate(
            examples, method="knn", similarity=each.similarity, direction=each.direction, ratio=each.ratio, k=k
        )
        assert (each.accuracy[k - 1], each.macro_f1[k - 1]) == (alone["accuracy"], alone["macro_f1"])


def test_the_sweep_for_tags_agrees_with_running_each_setting_alone():
    examples = hard_examples(["ab", "a", "bc", "ac"] * 6)
    found = evaluate(examples, method="rs-icd", rounds=2, sweep=True)
    assert found.verb == "tag"
    assert [(each.sample, each.k) for each in found.sweep.runs] == [(15, 1), (20, 1), (25, 1), (50, 1), (15, 3)]
    for run in found.sweep.runs[::2]:
        for centre, swept in [(False, run.mean_average_precision), (True, run.centred)]:
            alone = evaluate(examples, method="rs-icd", rounds=2, sample=run.sample, k=run.k, centre=centre)
            assert swept == pytest.approx(alone["mean_average_precision"])


@pytest.mark.parametrize(("verb", "charts"), [("identify", 3), ("tag", 0)])
def test_the_report_stands_alone_and_keeps_labels_as_text(gallery, photos, tmp_path, verb, charts):
    label = "<b>&$x$"
    gallery.rename("arch", label)
    (tmp_path / "test.csv").write_text(f"image,labels\n{photos}/arch/2.jpg,tower\n{photos}/arch/3.jpg,{label}\n")
    gallery.evaluate(tmp_path / "test.csv", **VOTE, verb=verb, sweep=True, report=tmp_path / "report.html")
    page = lxml.html.parse(tmp_path / "report.html").getroot()
    assert all(link.startswith("data:") for _, _, link, _ in page.iterlinks())
    assert not page.xpath("//b | //script") and label in page.xpath("//td/text()")
    (mistake,) = page.xpath("//figure[img]")
    assert label in mistake.text_content() and "tower" in mistake.text_content()
    assert len(page.find_class("chart")) == charts


def test_a_report_never_replaces_a_file_of_another_kind(gallery, tmp_path):
    (tmp_path / "test.csv").write_text("mine")
    for path in (tmp_path / "test.csv", tmp_path / "missing" / "report.html"):
        with pytest.raises(LookalikeError, match=path.name):
            gallery.evaluate(**VOTE, report=path)
    assert (tmp_path / "test.csv").read_text() == "mine"
