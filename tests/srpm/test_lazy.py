import pytest

from srpm.lazy import map_in_order


@pytest.mark.parametrize("threads", [1, 3])
def test_what_came_before_an_error_is_not_lost(threads):
    def cut_short():
        yield from range(10)
        raise EOFError

    made = []
    with pytest.raises(EOFError):
        made.extend(map_in_order(str, cut_short(), threads))
    assert made == list("0123456789")
