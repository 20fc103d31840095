import sys

import pytest

from monitor.config import load_config
from monitor.config.folders import path_problems
from monitor.errors import UserError


def test_a_missing_extra_is_found_before_a_baseline_has_been_collected(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert not path_problems(load_config(tmp_path).streams[0])
    [problem] = path_problems(load_config(tmp_path, {"features": "learned"}).streams[0])
    assert "need the extra" in problem


def test_learned_features_are_refused_with_another_preset(tmp_path):
    with pytest.raises(UserError, match="camera preset, not radar"):
        load_config(tmp_path, {"features": "learned", "preset": "radar"})
