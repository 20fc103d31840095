"""The flags that say how files are read, for every command that reads them.

@with_read_options
def command(path: Path, *, reading: "ReadSettings") -> None: ...
"""

from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.flag_groups import flag_group

if TYPE_CHECKING:
    from monitor.images import ReadSettings

# Each field of ReadSettings, with its flag's placeholder and help.
_FLAGS = {
    "bands": ("BAND,...", "Read only these bands: names such as red,nir, or counted from 1."),
    "band_names": ("NAME,...", "What a stack's bands are, such as blue,green,red,nir,swir1."),
    "index": ("NAME", "Read one index: ndvi, nbr, nbr2, ndmi, ndwi, mndwi or ndre."),
    "area": ("PLACE", "Only this ground: a GeoJSON file, or west,south,east,north in degrees."),
    "band_files": (
        "PATTERN,...",
        "A scene is one file per band, such as '{scene}_B04.jp2,{scene}_B08.jp2'.",
    ),
    "nodata": ("VALUE", "The stored value that means missing, or 'none'. Default: the file's."),
    "scale": ("NUMBER", "Multiply stored values by this. Default: the file's."),
    "offset": ("NUMBER", "Add this after scaling. Default: the file's."),
    "cloud_band": ("N", "The band that holds the cloud mask."),
    "cloud_mask": (
        "PATTERN",
        "The cloud mask's file, from the frame's folder, such as '../masks/{scene}.png'.",
    ),
    "cloud_kind": ("KIND", "plain (0 is clear; the default), scl, qa_pixel, bqa or fmask."),
    "time_pattern": ("PATTERN", "The acquisition time in names, such as '%Y%m%d_%H%M%S'."),
}
_LISTS = ("bands", "band_names", "band_files")


def _read_settings(flags: dict[str, str | None]) -> "ReadSettings":
    from monitor.cli.flags import settings_from_flags
    from monitor.images import ReadSettings

    given = {
        name: [item.strip() for item in text.split(",")] if name in _LISTS else text
        for name, text in flags.items()
        if text is not None
    }
    return settings_from_flags(ReadSettings, **given)


with_read_options = flag_group(
    "reading",
    {
        name: Annotated[str | None, typer.Option(metavar=placeholder, help=text)]
        for name, (placeholder, text) in _FLAGS.items()
    },
    _read_settings,
)
