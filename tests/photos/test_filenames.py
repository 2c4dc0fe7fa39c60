import pytest

from lookalike.errors import LookalikeError
from lookalike.gallery.labelling import find_examples


@pytest.mark.parametrize(
    "expected",
    [
        {"duomo_03": "duomo", "duomo_17": "duomo", "duomo": "duomo"},
        {"duomo (2)": "duomo", "duomo - Copy (3)": "duomo", "duomo copy": "duomo"},
        {"duomo1": "duomo", "duomo 2": "duomo", "duomo-5": "duomo", "duomo_1998": "duomo_1998"},
        {"duomo": "duomo", "duomo_2": "duomo"},
        {"cola_330": "cola_330", "cola_500": "cola_500", "cola_330 (2)": "cola_330"},
        {"iphone_12_1": "iphone_12", "iphone_12_2": "iphone_12", "iphone_13": "iphone_13"},
        {"sku_00417": "sku_00417", "sku_00418": "sku_00418"},
        {"milk_0.5": "milk_0.5", "milk_1.0": "milk_1.0", "007": "007", "A4": "A4"},
    ],
)
def test_counters_go_and_product_numbers_stay(touch, expected):
    touch(*(f"in/{stem}.jpg" for stem in expected))
    for source in ("in", [f"in/{stem}.jpg" for stem in expected]):
        examples = find_examples(source, label_from="filename")
        assert {e.name[3:-4]: set(e.labelling.present) for e in examples} == {k: {v} for k, v in expected.items()}


def test_a_photo_gets_the_same_label_alone_as_with_its_folder(touch):
    touch("duomo_1.jpg", "duomo_2.jpg", "duomo_3.jpg")
    assert find_examples("duomo_3.jpg", label_from="filename")[0].labelling.present == {"duomo"}


def test_a_cameras_name_is_no_label(touch):
    touch("IMG_0001.JPG")
    with pytest.raises(LookalikeError, match=r"IMG_0001\.JPG: a camera's file name"):
        find_examples(".", label_from="filename")
