"""`run`: the daemon."""

import os
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.read_options import with_read_options
from monitor.cli.store_options import StateFolder

if TYPE_CHECKING:
    from monitor.daemon.daemon import Daemon
    from monitor.images import ReadSettings


def register(app: typer.Typer) -> None:
    app.command()(with_read_options(run))


def _option(metavar: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=text)
    return option


def run(
    source: Annotated[
        str,
        typer.Argument(
            help="A folder of images or videos, a video file, a camera's RTSP or HTTP address, "
            "or a YAML file of streams."
        ),
    ],
    *,
    state: StateFolder = None,
    baseline_frames: Annotated[
        int | None, _option("N", "The first N files are in control. Default: 200; satellite 30.")
    ] = None,
    baseline: Annotated[Path | None, _option("DIR", "Learn from this folder instead.")] = None,
    frames_per_false_alarm: Annotated[
        int | None, _option("N", "How rare false alerts must be. Default: 10000; satellite 100.")
    ] = None,
    frames_per_false_reject: Annotated[
        int | None, _option("N", "How rarely a good frame may fail. Default: one in 100.")
    ] = None,
    limit: Annotated[
        float | None, _option("SCORE", "Fail frames above this score, whatever their rate.")
    ] = None,
    frames_per_second: Annotated[
        float | None, _option("N", "Sample a video or a camera at this rate. Default: every frame.")
    ] = None,
    mqtt: Annotated[
        str | None, _option("URL", "Publish verdicts and alerts: mqtt://HOST/PREFIX, or mqtts.")
    ] = None,
    webhook: Annotated[str | None, _option("URL", "POST verdicts and alerts here.")] = None,
    min_area: Annotated[
        float | None,
        _option("AREA", "The smallest change that fails: pixels; hectares for scenes."),
    ] = None,
    direction: Annotated[
        str | None, _option("WAY", "For scenes: loss, gain or both (the default).")
    ] = None,
    min_frames: Annotated[
        int | None, _option("N", "How many frames running an alert needs. Default: 1.")
    ] = None,
    preset: Annotated[
        str | None, _option("NAME", "camera (the default), satellite, radar or published.")
    ] = None,
    features: Annotated[
        str | None, _option("KIND", "auto (the default), pixels or learned.")
    ] = None,
    backbone: Annotated[
        str | None, _option("NAME", "For learned features: a Hugging Face name, or a folder.")
    ] = None,
    seed: Annotated[int | None, _option("N", "Of the sampler. Default: 0.")] = None,
    name: Annotated[str | None, _option("TEXT", "Of the stream. Default: the folder's.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Work through what is there.")] = False,
    standby: Annotated[
        bool | None, typer.Option("--standby", help="Wait if another daemon has the stream.")
    ] = None,
    host: Annotated[str | None, _option("ADDRESS", "Listen here. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, _option("N", "For metrics and pages. Default: 9477.")] = None,
    threads: Annotated[int | None, _option("N", "Default: one for each core.")] = None,
    log_format: Annotated[str | None, _option("FORMAT", "text (the default) or json.")] = None,
    reading: "ReadSettings",
) -> None:
    """Watch a folder, score each new frame and alert on change.

    Options override the YAML file, for all of its streams.
    """
    options = {key: value for key, value in locals().items() if key not in _NOT_SETTINGS}
    from monitor.config import load_config
    from monitor.images.names import is_video
    from monitor.logs import configure_logs

    config = load_config(source, options | reading.model_dump(exclude_unset=True))
    configure_logs(config.log_format)
    from monitor.daemon.daemon import Daemon
    from monitor.warm_up import compile_ahead

    compile_ahead()
    # Whole scenes pass through temporary files, and the system's folder for those is often memory.
    tempfile.tempdir = os.environ.get("TMPDIR") or str(config.state.absolute())
    is_file = os.path.isfile(source) and not is_video(Path(source))  # noqa: PTH113
    daemon = Daemon(config, once=once, file=Path(source) if is_file and not state else None)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: daemon.stop())
    with daemon, ExitStack() as bars:
        daemon.wait(_Bars(daemon, bars).update)
    if once and config.log_format == "text":
        _report(daemon)


_NOT_SETTINGS = ("source", "once", "reading")
# A daemon that keeps up shows no bar.
_BACKLOG_SHOWN = 100


class _Bars:
    """A progress bar while a baseline is learned or a backlog is worked off."""

    def __init__(self, daemon: "Daemon", stack: ExitStack) -> None:
        self._daemon, self._stack = daemon, stack
        self._title: str | None = None
        self._peak = 0

    def update(self) -> None:
        from monitor.cli.progress import progress_bar

        streams = self._daemon.health()
        learning = max((each.learning for each in streams if each.learning is not None), default=-1)
        backlog = sum(each.backlog for each in streams)
        self._peak = max(self._peak, backlog) if backlog else 0
        title = "Frames" if self._peak >= _BACKLOG_SHOWN else None
        title = "Learning" if learning >= 0 else title
        if title != self._title:
            self._stack.close()
            self._title = title
            if title:
                self._show = self._stack.enter_context(progress_bar(title))
        if title:
            self._show(learning if learning >= 0 else 1 - backlog / self._peak)


def _report(daemon: "Daemon") -> None:
    from monitor.cli.describe import describe_stream
    from monitor.store.streams import find_stream
    from monitor.store.summary import summarise

    with daemon.store as store, store.reading() as connection:
        for config in daemon.config.streams:
            summary = summarise(connection, find_stream(connection, config.name))
            typer.echo(describe_stream(summary), err=True)
            if not summary.stream.baseline_version and not summary.stream.problem:
                typer.echo(
                    f"Nothing is scored until {config.baseline_length:,} files have come for the "
                    "baseline. To score these, give a new --state, and --baseline-frames or "
                    "--baseline.",
                    err=True,
                )
