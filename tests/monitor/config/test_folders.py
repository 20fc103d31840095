import pytest

from monitor.config import load_config
from monitor.config.folders import path_problems
from monitor.errors import UserError


def test_a_backbone_is_checked_before_a_baseline_has_been_collected(tmp_path):
    assert not path_problems(load_config(tmp_path).streams[0])
    settings = {"features": "learned", "backbone": str(tmp_path)}
    [problem] = path_problems(load_config(tmp_path, settings).streams[0])
    assert "cannot be read" in problem


def test_learned_features_are_refused_with_another_preset(tmp_path):
    with pytest.raises(UserError, match="camera preset, not radar"):
        load_config(tmp_path, {"features": "learned", "preset": "radar"})
