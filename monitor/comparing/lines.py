"""One image's verdict as a line of JSON or of a table."""

import json
from dataclasses import asdict
from pathlib import Path

from monitor.analysis import Analysis
from monitor.cli.terminal import printable
from srpm.result import Verdict

_ROW = "{:<9}  {:>7}  {:>16}  {:>6}  {:>7}  {:>7}  {}"
HEADING = _ROW.format("verdict", "psi", "interval", "score", "p-value", "regions", "image")
_FIELDS = (
    "status",
    "reason",
    "psi",
    "psi_low",
    "psi_high",
    "p_different",
    "score",
    "limit",
    "p_value",
    "seconds",
    "valid_share",
)


def json_line(path: Path, analysis: Analysis, verdict: Verdict) -> str:
    return json.dumps(
        {
            "path": str(path),
            "verdict": verdict,
            "different": None if verdict == "unknown" else verdict == "fail",
            **{name: getattr(analysis, name) for name in _FIELDS},
            **analysis.extras,
            "changed_regions": [asdict(region) for region in analysis.changed_regions],
        }
    )


def table_line(path: Path, analysis: Analysis, verdict: Verdict) -> str:
    if analysis.status == "unknown":
        return _ROW.format("unknown", *"-----", printable(f"{path} ({analysis.reason})"))
    remark = (
        " (the chains mixed poorly: raise --sweeps)" if analysis.extras.get("poor_chains") else ""
    )
    if analysis.extras.get("unlike"):
        remark = " (none of the ground looks as it should)"
    if verdict == "unknown":
        remark = " (black or saturated)"
    if "hectares" in analysis.extras and analysis.psi:
        remark += f" ({analysis.extras['hectares']:,.2f} ha)"
    return _ROW.format(
        {"fail": "FAIL"}.get(verdict, verdict),
        f"{analysis.psi:.4f}",
        f"{analysis.psi_low:.4f} to {analysis.psi_high:.4f}",
        f"{analysis.score:.2f}",
        "-" if analysis.p_value is None else f"{analysis.p_value:.2g}",
        len(analysis.changed_regions),
        printable(str(path)) + remark,
    )
