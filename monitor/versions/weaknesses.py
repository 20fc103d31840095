"""What keeps a baseline from protecting its stream, in sentences for people."""

from monitor.pipeline import Baseline, missed_share

# With fewer frames, no rank can vouch for the default rate of false rejects.
SHORT_FRAMES = 100
INSENSITIVE_SHARE = 1 / 3  # Of the picture, in which a glaring mark passes.


def shortness(baseline: Baseline) -> int | None:
    """How many frames a camera's baseline has, if they are too few."""
    frames = len(baseline.phase_one.observations)
    return frames if baseline.settings.preset == "camera" and frames < SHORT_FRAMES else None


def weaknesses(baseline: Baseline, uncovered: bool) -> list[str]:
    found, advice = [], "Learn a new one from good frames with `baseline learn`."
    if (frames := shortness(baseline)) is not None:
        found.append(
            f"The baseline is short: it has {frames or 'under 4'} different frames, and needs "
            f"{SHORT_FRAMES}. Its limits are wide, so faint changes may pass."
        )
    if (missed := missed_share(baseline)) >= INSENSITIVE_SHARE:
        found.append(
            f"The baseline can detect little: a glaring mark passes in {missed:.0%} of the "
            f"picture. Its frames may hold defects or movement. {advice}"
        )
    if uncovered:
        found.append(
            f"Part of the picture is not judged, since it was masked when the baseline was "
            f"learned, and the baseline's frames are gone. {advice}"
        )
    return found
