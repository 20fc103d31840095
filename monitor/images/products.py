"""Satellite products, known by the names of their files: Sentinel-2 L2A, Landsat and HLS.

A product's frame is the file of its red band, and the others that are read are its companions.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from xml.etree import ElementTree

from monitor.errors import FrameRejectedError
from monitor.images.settings import CloudKind

PRODUCT_SUFFIXES = ".jp2", ".tif"
SAFE_METADATA = "MTD_MSIL2A.xml"
SAFE_FOLDERS = 5  # Above a band: NAME.SAFE/GRANULE/L2A_.../IMG_DATA/R10m
SENTINEL_SCALE = 1e-4

_OLI = {"coastal": 1, "blue": 2, "green": 3, "red": 4, "nir": 5, "swir1": 6, "swir2": 7}
_TM = {"blue": 1, "green": 2, "red": 3, "nir": 4, "swir1": 5, "swir2": 7}
# With each band's finest pixel, in metres.
_MSI = {
    **{"coastal": ("B01", 60), "blue": ("B02", 10), "green": ("B03", 10), "red": ("B04", 10)},
    **{"rededge1": ("B05", 20), "rededge2": ("B06", 20), "rededge3": ("B07", 20)},
    **{"nir": ("B08", 10), "nir08": ("B8A", 20), "swir1": ("B11", 20), "swir2": ("B12", 20)},
}
_MSI_BAND_IDS = "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B10 B11 B12".split()  # noqa: SIM905

# Only the names that the agencies give, so that a user's own NAME_ndvi.tif stays a frame.
_SAFE_BAND = re.compile(
    r"(?P<top>(?:.*/)?)(?P<images>GRANULE/L2A_[^/]+/IMG_DATA)/R[126]0m/"
    r"(?P<scene>[^/]+)_[A-Z0-9]{3}_[126]0m\.jp2"
)
_SAFE_EXTRA = re.compile(
    r"/(?:S2[A-Z]_MSIL2A_[^/]+\.SAFE/|GRANULE/L2A_[^/]+/|HTML/(?:banner_\d\.png|star_bg\.jpg)$)"
)
_LANDSAT = re.compile(
    r"(?P<scene>(?:.*/)?L[COTE]0(?P<satellite>[45789])_L2S[PR]_\d{6}_\d{8}_\d{8}_02_(?:T1|T2|RT))_"
    r"(?:(?:S[RT]_B\d+|QA_(?:PIXEL|RADSAT)|SR_(?:QA_AEROSOL|ATMOS_OPACITY|CLOUD_QA)"
    r"|ST_(?:ATRAN|CDIST|EMIS|EMSD|QA|[DTU]RAD))\.(?P<suffix>TIF|tif)"
    r"|thumb_(?:large|small)\.jpeg)"
)
_HLS = re.compile(
    r"(?P<scene>(?:.*/)?HLS\.(?P<sensor>[SL])30\.T\w{5}\.\d{7}T\d{6}\.v\d\.\d)\."
    r"(?:(?:B\d\d|B8A|Fmask|[SV][AZ]A)\.tif|jpg)"
)


@dataclass(frozen=True)
class Product:
    """Its paths start where the one that it was found by does."""

    title: str
    bands: Mapping[str, str]  # By common name.
    mask: str
    cloud_kind: CloudKind
    nodata: float
    scale: float
    offset: float | None  # None if only its metadata can tell.
    metadata: str | None = None  # It may be missing.

    @property
    def frame(self) -> str:
        return self.bands["red"]

    def scaling(self, band: str, metadata: bytes = b"") -> tuple[float, float | None]:
        """Reflectance = stored × scale + offset."""
        return _sentinel_scaling(band, metadata) if metadata else (self.scale, self.offset)

    def is_as_named(self, metadata: bytes) -> bool:
        """Whether the metadata says only what the product's name does."""
        with suppress(FrameRejectedError):
            return all(self.scaling(band, metadata) == self.scaling(band) for band in self.bands)
        return False


def product_of(path: str) -> Product | None:
    """The product that a file of this path, with forward slashes, is a band or a layer of."""
    if path.endswith("0m.jp2") and (match := _SAFE_BAND.fullmatch(path)):
        return _sentinel(**match.groupdict())
    if "_L2S" in path and (match := _LANDSAT.fullmatch(path)):
        return _landsat(**match.groupdict())
    if "HLS." in path and (match := _HLS.fullmatch(path)):
        return _hls(**match.groupdict())
    return None


def is_in_safe_folder(path: str) -> bool:
    return bool(_SAFE_EXTRA.search(path))


def sentinel_offset(processing_baseline: float) -> float:
    """From baseline 04.00, 1000 is added to every stored value."""
    return -0.1 if processing_baseline >= 4 else 0.0


def _sentinel(top: str, images: str, scene: str) -> Product:
    def path(code: str, metres: int) -> str:
        return f"{top}{images}/R{metres}m/{scene}_{code}_{metres}m.jp2"

    # N9999 is a user's own run of Sen2Cor, which may have the offset or not.
    baseline = re.search(r"_N(0\d{3})_[^/]*/$", top)
    offset = sentinel_offset(int(baseline[1]) / 100) if baseline else None
    bands = {name: path(*band) for name, band in _MSI.items()}
    mask, metadata = path("SCL", 20), top + SAFE_METADATA
    return Product("Sentinel-2 L2A", bands, mask, "scl", 0, SENTINEL_SCALE, offset, metadata)


def _sentinel_scaling(band: str, metadata: bytes) -> tuple[float, float]:
    band_id = _MSI_BAND_IDS.index(_MSI[band][0])
    try:
        root = ElementTree.fromstring(metadata)
        steps = float(root.findtext(".//{*}BOA_QUANTIFICATION_VALUE") or 1 / SENTINEL_SCALE)
        added = float(root.findtext(f".//{{*}}BOA_ADD_OFFSET[@band_id='{band_id}']") or 0)
        return 1 / steps, added / steps
    except (ElementTree.ParseError, ValueError, LookupError, ZeroDivisionError) as error:
        raise FrameRejectedError(f"{SAFE_METADATA} is damaged: {error}") from error


def _landsat(scene: str, satellite: str, suffix: str | None) -> Product:
    numbers, suffix = _OLI if satellite in "89" else _TM, suffix or "TIF"
    bands = {name: f"{scene}_SR_B{number}.{suffix}" for name, number in numbers.items()}
    bands["nir08"], mask = bands["nir"], f"{scene}_QA_PIXEL.{suffix}"
    return Product(f"Landsat {satellite}", bands, mask, "qa_pixel", 0, 2.75e-5, -0.2)


def _hls(scene: str, sensor: str) -> Product:
    if sensor == "S":  # Its narrow near infrared is the one that is matched to Landsat's.
        codes = {name: code for name, (code, _) in _MSI.items()} | {"nir": "B8A"}
    else:
        codes = {name: f"B{number:02}" for name, number in _OLI.items()} | {"nir08": "B05"}
    bands = {name: f"{scene}.{code}.tif" for name, code in codes.items()}
    return Product(f"HLS {sensor}30", bands, f"{scene}.Fmask.tif", "fmask", -9999, 1e-4, 0.0)
