import numpy as np
import pytest

from lookalike.methods.auto.views import WHOLE, View, brightest_part, resemblance, rotation

PIXELS = np.dstack([*np.meshgrid(np.arange(90), np.arange(60)), np.zeros((60, 90))]).astype(np.uint8)  # x, y, 0


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("region", [WHOLE, (0.21, 0.1, 0.77, 0.5)])
def test_a_point_in_a_view_leads_back_to_its_pixel(turns, region):
    view = View(turns, region)
    assert view.to_photo(np.array([[3.5, 7.5]]), PIXELS).tolist() == [(view.render(PIXELS)[7, 3, :2] + 0.5).tolist()]


@pytest.mark.parametrize("turns", range(4))
def test_the_measured_rotation_is_undone_by_as_many_turns(turns):
    upright = np.random.default_rng(0).uniform(0, 50, (30, 2))
    seen = View(turns).to_photo(upright, PIXELS)
    assert round(np.angle(rotation(seen, upright, np.ones(30)), deg=True) / 90) % 4 == turns


def test_the_brightest_part_is_the_bright_block_with_a_margin():
    cells = np.random.default_rng(0).uniform(0, 0.05, (10, 20)).astype(np.float32)
    cells[2:6, 11:17] += 0.4
    assert brightest_part(cells)[1] == pytest.approx((0.535, 0.17, 0.865, 0.63))


def test_what_fills_the_photo_resembles_a_target_less_than_what_is_rare_in_it():
    sky, tower = np.eye(2, dtype=np.float32)
    found = resemblance(np.array([tower] * 9 + [sky] * 240), np.array([0.6 * tower + 0.8 * sky]))[0]
    assert found[0] > 5 * found[-1]
