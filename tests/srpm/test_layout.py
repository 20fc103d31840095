import numpy as np
import pytest

from srpm.layout import from_planes, to_planes


@pytest.mark.parametrize(
    ("shape", "channel_axis", "planes"),
    [
        ((4, 5), -1, (1, 4, 5)),
        ((4, 5, 3), -1, (3, 4, 5)),
        ((3, 4, 5), 0, (3, 4, 5)),
        ((4, 5, 3), None, (1, 4, 5, 3)),
    ],
)
def test_channels_go_first_and_come_back(shape, channel_axis, planes):
    image = np.arange(np.prod(shape), dtype=">u2").reshape(shape)
    found = to_planes(image, channel_axis)
    assert (found.shape, found.dtype, found.flags.c_contiguous) == (planes, np.float32, True)
    assert np.array_equal(from_planes(found, image.ndim, channel_axis), image)


def test_masked_values_become_nan():
    np.testing.assert_equal(to_planes(np.ma.masked_equal([[1, 2]], 2)), [[[1, np.nan]]])


@pytest.mark.parametrize("image", [[1, 2], np.zeros((0, 3)), [["a"]], [[1j]]])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(ValueError, match="an image"):
        to_planes(image)
