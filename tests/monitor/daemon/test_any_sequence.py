"""Whatever operators do, and in whatever order: one verdict a frame, and a new defect alerts."""

import tempfile
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from shutil import copytree

import numpy as np
import PIL.Image
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from benchmarks.plant import SIDE, wait_for
from monitor.simulate import Defect
from tests.monitor.daemon.rig import QUICK, Rig

# Each step ends with a defect in a place of its own. Operators deal with the marks in the corners.
MARKS = [Defect(top, left, 7, 7, -12) for top, left in product((3, 54), repeat=2)]
DEFECTS = [Defect(top, left, 6, 6, -25) for top, left in product((20, 38), repeat=2)]
QUIET_FRAMES = 6


class Line(RuleBasedStateMachine):
    def __init__(self, learned):
        super().__init__()
        self.exits, self.daemon = ExitStack(), ExitStack()
        root = Path(self.exits.enter_context(tempfile.TemporaryDirectory()))
        stream = learned.stream | {"folder": str(root / "line"), "name": "line"}
        self.rig = rig = self.exits.enter_context(Rig(root, **stream))
        for name in ("line", "state"):
            copytree(learned.root / name, root / name, dirs_exist_ok=True)
        list(rig.camera.frames(learned.taken))  # Or it would repeat the baseline's frames.
        rig.taken, self.steps, self.marks, self.accepted = learned.taken, 0, [], []
        self.paint([])
        self.exits.callback(self.daemon.close)
        self.start()

    def teardown(self):
        self.exits.close()

    def start(self):
        self.running = self.daemon.enter_context(self.rig.running())

    def paint(self, marks):
        mask = sum((mark.coverage(SIDE, SIDE) for mark in marks), np.zeros((SIDE, SIDE)))
        mask[0, 30] = 1
        PIL.Image.fromarray(np.uint8(255 * (mask > 0))).save(new := self.rig.root / "new.png")
        self.rig.stream["ignore_mask"] = str(new.replace(self.rig.root / "mask.png"))

    def shoot(self, count, *more):
        self.rig.shoot_marked(count, *self.marks, *more)

    def settle(self):
        wait_for(lambda: self.rig.recorded() >= self.rig.taken, 60)

    def alerts_on_marks(self):
        """Open ones that lie in a corner."""
        opened = (each for each in self.rig.rows("alerts") if each["place"] and not each["cleared"])
        return [each["id"] for each in opened if not any(shows(each, one) for one in DEFECTS)]

    @rule(marks=st.lists(st.sampled_from(MARKS), min_size=1, max_size=2, unique=True))
    def frames(self, marks):
        self.marks = marks
        self.shoot(3)

    @rule(meanwhile=st.integers(0, 3))
    def restart(self, meanwhile):
        self.shoot(2)
        self.daemon.close()
        self.shoot(meanwhile)
        self.start()

    @precondition(alerts_on_marks)
    @rule()
    def acknowledge(self):
        self.rig.cli("ack", self.alerts_on_marks()[0])

    @precondition(alerts_on_marks)
    @rule()
    def accept(self):
        self.accepted.append(self.alerts_on_marks()[-1])
        self.rig.cli("baseline", "accept", self.accepted[-1])

    @precondition(lambda self: self.accepted)
    @rule()
    def roll_back(self):
        self.accepted.pop()
        self.rig.cli("baseline", "rollback")

    @rule(marks=st.lists(st.sampled_from(MARKS), max_size=2, unique=True))
    def edit_mask(self, marks):
        self.paint(marks)

    @rule(whole=st.booleans())
    def move(self, whole):
        """Files into a folder of their own, or the last such folder into another."""
        folder = self.rig.folder
        moved = list(folder.glob("day_*" if whole else "*.png"))
        (target := folder / f"day_{self.steps}").mkdir()
        for path in moved:
            path.rename(target / path.name)

    @invariant()
    def each_frame_has_one_verdict_and_a_new_defect_alerts(self):
        rig, defect = self.rig, DEFECTS[self.steps % len(DEFECTS)]
        self.steps += 1
        self.shoot(1, defect)
        bad = f"frame_{rig.taken}.png"
        self.shoot(QUIET_FRAMES)
        self.settle()
        rows = rig.rows()
        assert [row["path"] for row in rows] == [f"frame_{n + 1}.png" for n in range(rig.taken)]
        assert {row["verdict"] for row in rows[60:]} <= {"pass", "fail"}
        assert rows[-1 - QUIET_FRAMES]["verdict"] == "fail"
        news = [each for each in rig.rows("alerts") if bad in (each["frame"], each["shown"])]
        assert any(shows(each, defect) for each in news), rig.rows("alerts")


def shows(alert, defect):
    place, x, y = alert["place"], (defect.left + 3) / SIDE, (defect.top + 3) / SIDE
    return place["left"] < x < place["right"] and place["top"] < y < place["bottom"]


@pytest.fixture
def learned(tmp_path):
    stream = {"baseline_frames": 60, "complete_baseline": False, "frames_per_false_reject": 10_000}
    with Rig(tmp_path, **stream, **QUICK) as rig:
        rig.shoot(60)
        rig.run_once()
        yield rig


def test_any_sequence_of_frames_restarts_and_operators_acts(learned):
    chosen = settings(max_examples=6, stateful_step_count=14, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Line(learned), settings=chosen)
