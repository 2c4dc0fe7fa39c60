import pickle

import numpy as np
import pytest
from PIL import Image
from scenes import save, scene, view
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from lookalike import LookalikeError, PhotoError
from lookalike.estimators import ImageClassifier, ImageEmbedder, ImageTagger, forget_features, photos
from lookalike.features.sift import Sift

VOTE = {"method": "feature-vote", "features": "sift"}
READY = {"method": "nbnn", "features": "precomputed"}
SCENES = [scene(seed, (160, 120)) for seed in range(3)]
X, Y = [view(SCENES[i % 3], i) for i in range(12)], np.array([10, 2, 33] * 4)


@pytest.fixture
def extractions(monkeypatch):
    forget_features()
    calls, describe = [], Sift.describe
    monkeypatch.setattr(Sift, "describe", lambda self, pixels: calls.append(1) or describe(self, pixels))
    return calls


@pytest.mark.parametrize("kind", [ImageClassifier, ImageTagger, ImageEmbedder])
@pytest.mark.parametrize(
    "check",
    [
        "estimator_cloneable",
        "estimator_repr",
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
        "do_not_raise_errors_in_init_or_set_params",
        "valid_tag_types",
        "mixin_order",
    ],
)
def test_scikit_learns_checks_that_need_no_data_pass(kind, check):
    getattr(estimator_checks, f"check_{check}")(kind.__name__, kind())


def test_the_defaults_are_the_products():
    classifier = ImageClassifier().fit(X[:6], Y[:6])
    assert [each.name for each in classifier.model_.extractors] == ["rootsift", "dinov2", "siglip2"]
    assert classifier.score(X[6:9], Y[6:9]) == 1
    assert ImageTagger().fit(X[:6], np.eye(3)[[0, 1, 2] * 2]).score(X[6:9], np.eye(3)) == 1


def test_a_grid_search_describes_each_photo_once(extractions):
    grid = [{"method": ["feature-vote"], "ratio": [0, 0.8]}, {"method": ["knn"], "k": [1, 3], "dimensions": [32]}]
    search = GridSearchCV(ImageClassifier(features="sift"), grid, cv=3, error_score="raise").fit(X, Y)
    assert search.cv_results_["mean_test_score"].tolist() == [1 / 3, 1, 1, 1]
    assert search.predict(X[:3]).tolist() == [10, 2, 33]
    assert len(extractions) == len(X)


def test_kept_features_are_bounded_and_follow_the_pixels(extractions, tmp_path, monkeypatch):
    classifier = ImageClassifier(**VOTE).fit(X[:3], Y[:3])
    assert [classifier.predict([save(X[i], tmp_path / "same.png")])[0] for i in (3, 4)] == [10, 2]
    monkeypatch.setattr(photos, "KEPT_BYTES", 0)
    classifier.predict([X[5]])
    classifier.predict([X[5]])
    assert len(extractions) == 7


def test_paths_images_and_arrays_score_as_the_gallery_does(gallery, examples, tmp_path):
    paths = sorted(examples.glob("*/*.jpg"))
    classifier = ImageClassifier(**VOTE).fit(np.array(paths)[:, None], [each.parent.name for each in paths])
    path = save(view(scene(1), 9), tmp_path / "photo.png")
    (answer,) = gallery.identify(path, method="feature-vote")
    expected = [each.score for each in sorted(answer.candidates, key=lambda each: each.label)]
    with Image.open(path) as image:
        forms = [path, str(path), image, np.array(image)]
        assert pickle.loads(pickle.dumps(classifier)).decision_function(forms).tolist() == [expected] * 4
    assert classifier.confidence([path]) == [answer.confidence]


def test_it_works_in_a_pipeline_with_two_classes_and_can_be_calibrated():
    pipeline = make_pipeline(FunctionTransformer(lambda photos: photos[:, 10:]), ImageClassifier(**VOTE))
    assert cross_val_score(pipeline, np.array(X), Y == 2, cv=2, scoring="roc_auc").tolist() == [1, 1]
    calibrated = CalibratedClassifierCV(ImageClassifier(**VOTE), cv=2).fit(X[:9], Y[:9])
    assert calibrated.predict_proba(X[9:]).argmax(axis=1).tolist() == [1, 0, 2]


def test_unknown_is_predicted_only_when_it_is_given_a_value():
    stranger = [scene(9, (160, 120)), X[9]]
    assert set(ImageClassifier(**VOTE).fit(X, Y).predict(stranger)) <= set(Y)
    assert ImageClassifier(**VOTE, min_confidence=0.9, unknown=-1).fit(X, Y).predict(stranger).tolist() == [-1, 10]
    with pytest.raises(LookalikeError, match="needs `unknown`"):
        ImageClassifier(**VOTE, min_confidence=0.9).fit(X, Y)


def test_the_tagger_keeps_the_columns_of_y_even_for_a_label_that_a_fold_lacks():
    y = np.eye(4, dtype=int)[[0, 1, 3] * 4]
    assert cross_val_score(ImageTagger(**VOTE), X, y, cv=KFold(2), scoring="f1_micro").tolist() == [1, 1]
    tagger = ImageTagger(**VOTE).fit(X[:9], y[:9])
    assert tagger.predict([np.hstack([X[9], X[11]])]).tolist() == [[1, 0, 0, 1]]
    assert tagger.score(X[9:], y[9:]) == 1


def test_bytes_are_searched_exactly_also_where_they_come_as_floats():
    features = [Sift().extract(each) for each in X]
    expected = ImageClassifier(**VOTE).fit(X[:6], Y[:6]).decision_function(X[6:])
    for dtype in (np.uint8, np.float32):
        rows = [each.descriptors.astype(dtype) for each in features]
        classifier = ImageClassifier(method="feature-vote", features="precomputed").fit(rows[:6], Y[:6])
        np.testing.assert_array_equal(classifier.decision_function(rows[6:]), expected)
    with pytest.raises(LookalikeError, match="whole numbers from 0 to 255"):
        classifier.predict([rows[0] / 512])
    hough = ImageClassifier(method="knn", features="precomputed")
    assert hough.fit(features[:6], Y[:6]).score(features[6:], Y[6:]) == 1
    with pytest.raises(LookalikeError, match="hough needs keypoints"):
        hough.fit(rows[:6], Y[:6]).predict(rows[6:])


def test_floats_go_through_a_fitted_quantiser_that_keeps_their_distances():
    rng = np.random.default_rng(0)
    rows = [rng.normal([i % 3 / 50, -7, 900], 0.005, (20, 3)) for i in range(12)]
    classifier = ImageClassifier(**READY).fit(rows[:6], Y[:6])
    assert classifier.score(rows[6:], Y[6:]) == 1
    quantiser = classifier.quantiser_
    np.testing.assert_allclose(
        quantiser(rows[0]) / quantiser.scale + quantiser.offset, rows[0], atol=0.501 / quantiser.scale
    )
    assert quantiser(np.array([[1e9, -1e9, 900]]))[0, :2].tolist() == [255, 0]


@pytest.mark.parametrize(
    ("estimator", "x", "y", "message"),
    [
        (ImageClassifier(**VOTE), X, Y[:3], "12 photos and y has 3"),
        (ImageClassifier(**VOTE), "folder", [1], "must be a sequence"),
        (ImageClassifier(**VOTE, k=3), X, Y, "not of feature-vote"),
        (ImageClassifier(features="precomputed"), [np.ones((2, 8))], [1], "auto needs photos"),
        (ImageClassifier(**READY), [np.ones((2, 8)), np.ones((2, 9))], [1, 2], "share one length"),
        (ImageClassifier(**READY), [np.full((2, 8), np.nan)], [1], "NaN"),
        (ImageClassifier(**READY), [None], [1], r"X\[0\] must be an \(n, dim\) array"),
        (ImageTagger(**VOTE), X[:2], [["sky"], ["sky", "sea"]], "MultiLabelBinarizer"),
    ],
)
def test_bad_input_is_refused_with_its_cause(estimator, x, y, message):
    with pytest.raises(LookalikeError, match=message):
        estimator.fit(x, y)


def test_an_unreadable_photo_is_named_and_an_unfitted_estimator_says_so():
    with pytest.raises(PhotoError, match=r"missing\.jpg"):
        ImageClassifier(**VOTE).fit(["missing.jpg"], [1])
    for estimator in (ImageClassifier(), ImageTagger()):
        for method in (estimator.predict, estimator.decision_function):
            with pytest.raises(NotFittedError):
                method(X)


def test_probabilities_sum_to_one_so_that_log_loss_and_roc_auc_score():
    scores = cross_validate(
        ImageClassifier(features="sift"), X, Y, cv=2, scoring=["neg_log_loss", "roc_auc_ovr"], error_score="raise"
    )
    assert (scores["test_neg_log_loss"] > -0.1).all() and (scores["test_roc_auc_ovr"] == 1).all()
    blank = np.zeros((60, 80), np.uint8)
    np.testing.assert_allclose(ImageClassifier(**VOTE).fit(X, Y).predict_proba([blank]), 1 / 3)
    tagger = ImageTagger(features="sift").fit(X[:6], np.eye(3)[[0, 1, 2] * 2])
    assert tagger.predict_proba(X[6:9]).round().tolist() == np.eye(3).tolist()
    assert not hasattr(ImageTagger(**VOTE), "predict_proba")


def test_the_embedder_feeds_any_classifier():
    embedder = ImageEmbedder("dinov2")
    assert make_pipeline(embedder, KNeighborsClassifier(1)).fit(X[:6], Y[:6]).score(X[6:], Y[6:]) == 1
    frame = embedder.set_output(transform="pandas").transform(X[:2])
    assert frame.shape == (2, 384) and frame.columns[1] == "dinov2_1"
    np.testing.assert_allclose(np.linalg.norm(frame, axis=1), 1, atol=0.01)
    with pytest.raises(LookalikeError, match="no embedding"):
        ImageEmbedder("sift").fit(X)
