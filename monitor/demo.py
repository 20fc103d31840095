"""Feeds a simulated line camera to the real daemon, plants two faults and shows the alerts."""

import logging
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import PIL.Image
import PIL.ImageDraw
from prometheus_client import generate_latest
from rich.color import Color
from rich.console import Console, RenderableType
from rich.live import Live
from rich.style import Style
from rich.table import Table
from rich.text import Text

from monitor.charts import Place
from monitor.config import Config, StreamConfig
from monitor.daemon.daemon import Daemon
from monitor.errors import UserError
from monitor.simulate import Conditions, Defect, LineCamera
from monitor.store.alerts import recent_alerts
from monitor.store.frames import recent_frames
from monitor.store.tables import Record
from monitor.warm_up import compile_ahead

SIZE = 192
CONDITIONS = Conditions(SIZE, SIZE, channels=3, flicker=0.02, shake=1.0)
BASELINE_FRAMES = 200
SCRATCH = Defect(top=118, left=34, height=30, width=36, contrast=10, shape="scratch")
STAIN = Defect(top=26, left=92, height=48, width=52, contrast=-0.14, shape="stain")
KEPT_FILES = 1000
PAUSE_SECONDS = 0.05  # Between frames, for those who watch.
IDLE_SECONDS = 0.5  # Between frames, once the story is told.
PATIENCE_SECONDS = 900  # For one verdict, the first compilation included.
PICTURE_CELLS, CHART_FRAMES = 32, 44
BARS = "▁▂▃▄▅▆▇█"

# The story runs on the daemon's ticks: it yields whenever it has done one tick's worth.
Story = Iterator[None]


def run_demo(keep_running: bool, port: int | None) -> None:
    logging.getLogger("monitor").setLevel(logging.ERROR)  # The demo tells of alerts itself.
    compile_ahead()
    with TemporaryDirectory(prefix="srpm-demo-") as root:
        stream = StreamConfig(folder=Path(root, "line-camera"), baseline_frames=BASELINE_FRAMES)
        stream.folder.mkdir()
        port = _usual_port() if port is None else port
        daemon = Daemon(Config(streams=(stream,), state=Path(root, "state"), port=port))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: daemon.stop())
        with daemon, Live(console=Console(highlight=False), auto_refresh=False) as screen:
            story = Demo(daemon, screen).tell(keep_running)
            daemon.wait(lambda: next(story, None))


def _usual_port() -> int:
    """The daemon's default if it is free, else 0, which lets the system choose."""
    usual: int = Config.model_fields["port"].default
    with suppress(OSError), socket.create_server(("127.0.0.1", usual)):
        return usual
    return 0


class Demo:
    def __init__(self, daemon: Daemon, screen: Live) -> None:
        self._daemon, self._screen = daemon, screen
        self._folder = daemon.config.streams[0].folder
        self._camera = LineCamera(CONDITIONS)
        self._address = f"http://127.0.0.1:{daemon.port}/"
        self._shots = 0
        self._told: set[tuple[int, bool]] = set()

    def tell(self, keep_running: bool) -> Story:
        self._say("A simulated line camera drops frames into a folder that the daemon watches.")
        self._say(f"\n[bold]1. Learning[/] from {BASELINE_FRAMES} good parts.")
        self._say("   The first run also compiles the kernels, which takes under a minute.")
        while self._shots < BASELINE_FRAMES:
            for _ in range(10):
                self._shoot()
            self._show([], [])
            yield
        yield from self._feed(1)
        self._say("\n[bold]2. Good parts.[/] They shake, and the lamp flickers.")
        yield from self._feed(49)
        self._say(f"\n[bold]3. One scratched part[/], in {_name(self._shots + 1)}.")
        yield from self._feed(1, SCRATCH)
        time.sleep(1.5 * self._screen.console.is_terminal)
        yield from self._feed(39)
        self._say(
            f"\n[bold]4. A stain too faint to see[/], from {_name(self._shots + 1)} on: "
            f"{abs(STAIN.contrast):.0%} of the noise."
        )
        yield from self._feed(30, STAIN)
        if not self._told:
            raise UserError("the demo's faults raised no alert")

        self._say(f"\n[bold]Prometheus[/] reads this at {self._address}metrics")
        for line in generate_latest(self._daemon.registry).decode().splitlines():
            if line.startswith(("srpm_alarm{", "srpm_alerts_total{")):
                self._say(f"   {line}")
        if not keep_running:
            self._say("\nTo browse the evidence: [bold]srpm-monitor demo --keep-running[/]")
            self._say("To watch your own camera: [bold]srpm-monitor run FOLDER[/]")
            self._daemon.stop()
            return
        newest = f"{self._address}alerts/{max(self._told)[0]}"
        self._say(f"\nThe evidence is at [bold]{newest}[/] until you press Ctrl-C.")
        while True:
            yield from self._feed(1, STAIN)
            time.sleep(IDLE_SECONDS)

    def _feed(self, frames: int, *defects: Defect) -> Story:
        """Drop frames at the camera's pace, then wait for the daemon's verdict on the last."""
        for _ in range(frames):
            self._shoot(*defects)
            time.sleep(PAUSE_SECONDS * self._screen.console.is_terminal)
            self._caught_up()
            yield
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._caught_up():
            if time.monotonic() > deadline:
                raise UserError(self._daemon.health()[0].problem or "the daemon gave no verdict")
            yield

    def _shoot(self, *defects: Defect) -> None:
        self._shots += 1
        unfinished = self._folder / ".next.png"
        PIL.Image.fromarray(self._camera.shoot(*defects).values).save(unfinished, compress_level=1)
        unfinished.rename(self._folder / _name(self._shots))
        if self._shots > BASELINE_FRAMES + KEPT_FILES:
            (self._folder / _name(self._shots - KEPT_FILES)).unlink(missing_ok=True)

    def _caught_up(self) -> bool:
        stream_id = self._daemon.health()[0].stream_id
        with self._daemon.store.reading() as connection:
            frames = recent_frames(connection, stream_id, CHART_FRAMES)[::-1]
            alerts = recent_alerts(connection, stream_id, 10)
        self._show(frames, [alert for alert in alerts if not alert.cleared])
        for alert in reversed(alerts):
            self._announce(alert)
        return bool(frames) and frames[-1].path == _name(self._shots)

    def _announce(self, alert: Record) -> None:
        news = {False: f"{_describe(alert)}\n   Evidence: {self._address}alerts/{alert.id}"}
        if alert.cleared:
            news[True] = f"   [green]Cleared[/] at {alert.cleared}."
        for cleared, text in news.items():
            if (alert.id, cleared) not in self._told:
                self._told.add((alert.id, cleared))
                self._say(text)

    def _say(self, text: str) -> None:
        self._screen.console.print(text, soft_wrap=True)

    def _show(self, frames: Sequence[Record], alerts: Sequence[Record]) -> None:
        if not self._screen.console.is_terminal:
            return
        charted = [frame.charts for frame in frames if frame.charts]
        state = "[bold white on red] ALARM [/]" if alerts else "[green]in control[/]"
        if not charted:
            state = f"learning, {self._daemon.health()[0].learning or 0:.0%}"
        shown = frames[-1].path if charted else _name(self._shots)
        panel = Text.from_markup(f"\n{shown}  {state}\n")
        for name, title in ("score", "This frame alone"), ("places", "Evidence summed by place"):
            if points := [each[name] for each in charted if name in each]:
                panel += f"\n{title}: {points[-1]['value']:.1f}, limit {points[-1]['limit']:.1f}\n"
                panel += _sparkline([each["value"] / each["limit"] for each in points]) + "\n"
        layout = Table.grid(padding=(0, 2))
        places = [Place(**alert.place) for alert in alerts if alert.place]
        with PIL.Image.open(self._folder / shown) as picture:
            layout.add_row(_half_blocks(picture, places), panel)
        self._screen.update(layout, refresh=True)


def _name(shot: int) -> str:
    return f"frame_{shot:04}.png"


def _describe(alert: Record) -> str:
    text = (
        f"   [bold red]Alert {alert.id}[/]: {alert.kind}, raised at {alert.frame} by the "
        f"{alert.chart} chart.\n   It began at {alert.change_point}."
    )
    if alert.place:
        left, top, right, bottom = (round(SIZE * side) for side in Place(**alert.place))
        text += f" Look at x {left} to {right}, y {top} to {bottom}."
    return text


def _sparkline(shares_of_limit: Sequence[float]) -> Text:
    line = Text()
    for share in shares_of_limit:
        line.append(BARS[min(int(6 * share), len(BARS) - 1)], "red" if share > 1 else "cyan")
    return line


def _half_blocks(picture: PIL.Image.Image, places: Sequence[Place]) -> RenderableType:
    """The picture in text, two pixels to a character, with a red box around each place."""
    small = picture.resize((PICTURE_CELLS, PICTURE_CELLS), PIL.Image.Resampling.LANCZOS)
    for place in places:
        left, top, right, bottom = (round(PICTURE_CELLS * side) for side in place)
        PIL.ImageDraw.Draw(small).rectangle((left - 1, top - 1, right, bottom), outline="red")
    text, rows = Text(no_wrap=True), np.asarray(small).tolist()
    for upper_row, lower_row in zip(rows[::2], rows[1::2], strict=True):
        text.append("\n")
        for upper, lower in zip(upper_row, lower_row, strict=True):
            text.append("▀", Style(color=Color.from_rgb(*upper), bgcolor=Color.from_rgb(*lower)))
    return text
