import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from srpm.runlength import Runs

WINDOW = np.s_[3:12, 5:16]
MASKS = arrays(bool, (9, 11))


def runs_of(mask):
    return Runs.from_bytes(Runs.of(mask, 3, 5).to_bytes())


@given(MASKS, MASKS)
@settings(max_examples=60, derandomize=True)
def test_sets_combine_as_their_masks_do(first, second):
    one, other = runs_of(first), runs_of(second)
    assert one.size == first.sum()
    np.testing.assert_array_equal(one.within(other).mask(WINDOW), first & second)
    np.testing.assert_array_equal(one.without(other).mask(WINDOW), first & ~second)
    np.testing.assert_array_equal(Runs.union([one, other]).mask(WINDOW), first | second)
    np.testing.assert_array_equal(one.sites(3, 5), np.nonzero(first))
    np.testing.assert_array_equal(one.holding(*np.mgrid[WINDOW]) >= 0, first)


@given(MASKS, st.integers(1, 2))
@settings(max_examples=60, derandomize=True)
def test_dilation_and_patches_are_scipys(mask, reach):
    runs, square = runs_of(mask), np.ones((3, 3))
    grown = ndimage.binary_dilation(mask, square, reach)
    np.testing.assert_array_equal(runs.dilated(reach).mask(WINDOW), grown)
    for by_edges, structure in (False, square), (True, None):
        labels, count = ndimage.label(mask, structure)
        patches = runs.split(runs.labels(by_edges=by_edges)).values()
        assert sorted(tuple(set(labels[each.sites(3, 5)])) for each in patches) == [
            (label,) for label in range(1, count + 1)
        ]


def test_a_patch_that_two_tiles_cut_is_one():
    halves = Runs.joined([Runs.box(np.s_[0:2, 8:12]), Runs.box(np.s_[0:2, 4:8])])
    assert halves.labels().tolist() == [0] * 4
    assert halves.window == np.s_[0:2, 4:12]
