"""A baseline's stored form: a NumPy .npz file without pickles, in a numbered format."""

import io
import zipfile

import numpy as np

from monitor.baseline import Baseline
from monitor.errors import UserError
from monitor.formats import current, first

READERS = {1: first.convert, current.VERSION: current.read}


def read(data: bytes) -> Baseline:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as stored:
            arrays = dict(stored)
        if (version := int(arrays["format_version"])) not in READERS:
            raise UserError(f"the baseline has format {version}, which needs a newer srpm-monitor")
        return READERS[version](arrays)
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, EOFError) as error:
        raise UserError(f"this is not a stored baseline, or it is damaged ({error})") from error
