"""`baseline ...`: versions of what counts as normal. All work while the daemon runs."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.store_options import (
    AsJson,
    ConfigFile,
    First,
    Last,
    Note,
    StateFolder,
    StreamName,
    actor,
    open_store,
    open_stream,
)
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.store.baselines import NewBaseline
    from monitor.store.database import Store
    from monitor.store.tables import Record

_WHICH = "A version, or a name for its newest version."
Name = Annotated[str | None, typer.Option(metavar="TEXT", help="Such as the product's.")]
Activate = Annotated[bool, typer.Option("--activate", help="Also make it the active one.")]
Version = Annotated[
    str | None, typer.Option("--version", metavar="VERSION", help=f"{_WHICH} Default: the active.")
]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Learn, list and switch a stream's baselines.", no_args_is_help=True)
    group.command("list")(list_versions)
    group.command("import")(import_version)
    for command in (export, learn, activate, rollback, accept, history, report):
        group.command()(command)
    app.add_typer(group, name="baseline")


def list_versions(
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show every version, and which is active."""
    from monitor.cli.describe import show_rows
    from monitor.store.baselines import list_baselines

    with open_stream(state, config, stream) as (store, found), store.reading() as connection:
        rows = [
            {
                "version": each.version,
                "active": each.version == found.baseline_version,
                "name": each.name,
                "frames": each.frame_count,
                "created_at": each.created_at,
                "origin": each.origin,
            }
            for each in list_baselines(connection, found.id)
        ]
    show_rows(rows, as_json)


def history(
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the audit trail: who learned, activated, accepted or acknowledged what."""
    from monitor.cli.describe import show_rows
    from monitor.store.streams import list_actions

    with open_stream(state, config, stream) as (store, found), store.reading() as connection:
        actions = reversed(list_actions(connection, found.id, limit=None))
    fields = ("at", "actor", "action", "detail")
    show_rows([{name: getattr(each, name) for name in fields} for each in actions], as_json)


def report(
    version: Version = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as PNG.")] = None,
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Show Phase I, the frames left out, the limits and the smallest change that is detected."""
    from monitor.daemon.replay import Replay
    from monitor.images.writing import replacing

    with open_stream(state, config, stream) as (store, found):
        stored = Replay(store, found, found.settings_id, version, {})
        made = stored.report(stored.load())
    typer.echo(made.text)
    if plot:
        with replacing(plot) as file:
            file.write(made.picture)


def learn(
    folder: Annotated[Path | None, typer.Argument(help="In-control images.")] = None,
    first: First = None,
    last: Last = None,
    name: Name = None,
    now: Activate = False,
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Learn a new version from a folder, or from a range of past frames."""
    from monitor.cli.progress import progress_bar
    from monitor.config.models import usable_cores
    from monitor.daemon.learning import Learner, material_from_folder, material_from_range
    from monitor.logs import configure_logs
    from monitor.store.streams import stream_config

    if bool(folder) == bool(first) or (folder and last):
        raise UserError("give a folder, or past frames with --first and perhaps --last")
    _check_name(name)
    configure_logs()
    with open_stream(state, config, stream) as (store, found):
        with store.reading() as connection:
            settings = stream_config(connection, found)
            material = (
                material_from_folder(folder.absolute(), settings)
                if folder
                else material_from_range(connection, found.id, first, last)
            )
        with progress_bar("Learning") as progress:
            new = Learner(store, found.id, settings, usable_cores(), progress).learn(material)
        _add(store, found, replace(new, name=name), now)


def activate(
    which: Annotated[str, typer.Argument(metavar="VERSION", help=_WHICH)],
    force: Annotated[
        bool, typer.Option("--force", help="Even if it passes known defects.")
    ] = False,
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Score further frames by another version, as at a product changeover."""
    with open_stream(state, config, stream) as (store, found):
        typer.echo(f"Version {_activate(store, found, which, force)} is active.")


def rollback(
    stream: StreamName = None, state: StateFolder = None, config: ConfigFile = None
) -> None:
    """Undo an acceptance, or return to the version that was active before."""
    from monitor.store import actions

    with open_stream(state, config, stream) as (store, found):
        typer.echo(f"Version {actions.roll_back(store, found.id, actor())} is active.")


def accept(
    alert_id: Annotated[
        int | None, typer.Argument(metavar="[ALERT]", help="Its id. Default: the newest open one.")
    ] = None,
    note: Note = "",
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Add what an alert showed to what is normal."""
    from monitor.store.alerts import chosen_alerts, open_alerts
    from monitor.store.baselines import pending_request
    from monitor.versions.accepting import accept_as_normal

    with open_store(state, config) as store:
        with store.reading() as connection:
            alert = chosen_alerts(connection, alert_id, stream)[-1]
        missing = accept_as_normal(store, alert.id, actor(), note)
        with store.reading() as connection:
            opened = open_alerts(connection, alert.stream_id)
            pending = pending_request(connection, alert.stream_id)
    if pending:
        when = f" after {missing} more frames" if missing else ""
        typer.echo(f"Accepted. The daemon learns a new baseline{when}, and clears the alert.")
    else:
        typer.echo(f"Accepted. What alert {alert.id} showed is normal from now on.")
    if others := [str(each.id) for each in opened if each.id != alert.id]:
        typer.echo(f"Still open: alert {', '.join(others)}.")


def export(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    version: Version = None,
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Write a version to a file."""
    from monitor.store.baselines import find_baseline
    from monitor.versions.exchange import export_baseline

    if file.exists():
        raise UserError(f"{file} exists; give another name")
    with open_stream(state, config, stream) as (store, found), store.reading() as connection:
        baseline = find_baseline(connection, found, version)
        export_baseline(connection, baseline, file)
    typer.echo(f"Wrote version {baseline.version} to {file}.")


def import_version(
    file: Annotated[Path, typer.Argument(help="From `baseline export`.")],
    name: Name = None,
    now: Activate = False,
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Add a version from a file."""
    from monitor.versions.exchange import import_baseline

    with open_stream(state, config, stream) as (store, found):
        new = import_baseline(file)
        _check_name(name or new.name)
        _add(store, found, replace(new, name=name or new.name), now)


def _check_name(name: str | None) -> None:
    from monitor.config.models import check_name

    try:
        if name is not None and check_name(name).isdigit():
            raise ValueError("a name of digits alone would pass for a version")
    except ValueError as error:
        raise UserError(f"--name: {error}") from None


def _add(store: "Store", stream: "Record", new: "NewBaseline", activate_now: bool) -> None:
    from monitor.store.actions import add_baseline

    version = add_baseline(store, stream.id, new, actor())
    if activate_now:
        _activate(store, stream, version)
    state = "is active" if activate_now else f"is stored; `baseline activate {version}` uses it"
    typer.echo(f"Version {version} {state}.")


def _activate(store: "Store", stream: "Record", which: int | str, force: bool = False) -> int:
    from monitor.cli.terminal import tell
    from monitor.store import actions, pictures
    from monitor.store.baselines import find_baseline

    with store.reading() as connection:
        version = find_baseline(connection, stream, which).version
        has_defects = bool(pictures.known_defects(connection, stream.id))
    if has_defects and not force:
        from monitor.versions.known_defects import MissesDefectsError, check_known_defects

        try:
            for path in check_known_defects(store, stream.id, version):
                tell(f"the known defect {path} passes under this version too")
        except MissesDefectsError as error:
            advice = (
                f"Version {version} is stored; `baseline activate {version} --force` uses it anyway"
            )
            raise UserError(f"{error}. {advice}") from None
    return actions.activate(store, stream.id, version, actor())
