"""Parts that someone has called bad. No later baseline may pass one that the active one fails."""

from monitor.config import StreamConfig
from monitor.errors import FrameRejectedError, UserError
from monitor.images import ReadSettings, Source, decode
from monitor.judging.masking import for_stream
from monitor.pipeline import Baseline, analyse
from monitor.settings import AnalysisSettings
from monitor.store import pictures
from monitor.store.baselines import NewBaseline
from monitor.store.database import Store
from monitor.store.sources import source_from_bytes
from monitor.store.streams import get_stream, stream_config
from monitor.versions.stored import stored_baseline, stored_mask

MOST_NAMED = 5


class MissesDefectsError(UserError):
    pass


def check_known_defects(store: Store, stream_id: int, candidate: NewBaseline | int) -> list[str]:
    """Of a new baseline or a version. Returns the defects that the active one passes as well."""
    with store.reading() as connection:
        stream = get_stream(connection, stream_id)
        defects = pictures.known_defects(connection, stream_id)
        if not defects:
            return []
        config = stream_config(connection, stream)
        mask = stored_mask(connection, stream_id, stream.settings_id)
    new, active = (
        for_stream(stored_baseline(store, stream_id, each), config.group(AnalysisSettings), mask)[0]
        for each in (candidate, stream.baseline_version)
    )
    missed: dict[bool, list[str]] = {False: [], True: []}
    for defect in defects:
        with store.reading() as connection:
            packed = pictures.get_item(connection, stream_id, defect.number, pictures.SOURCE)
        if packed and _verdict(new, source := source_from_bytes(packed), config) == "pass":
            missed[_verdict(active, source, config) == "fail"].append(defect.path)
    if lost := missed[True]:
        raise MissesDefectsError(
            f"the new baseline would pass {len(lost)} of the {len(defects)} known defects that now "
            f"fail: {', '.join(lost[:MOST_NAMED])}. "
            "If one is no defect, take its label off on its page"
        )
    return missed[False]


def _verdict(baseline: Baseline, source: Source, config: StreamConfig) -> str:
    try:
        return analyse(baseline, decode(source, config.group(ReadSettings))).verdict
    except FrameRejectedError:  # It is of another product.
        return "unknown"
