"""What asv loads: the tracker, with this project's settings, hooks and pages.

It runs beside asv, without kernelops or NumPy.
"""

import asv_paired


def setup() -> None:
    # Our pages import most of the tracker, which an asv that it does not fit would break.
    if asv_paired.fits_asv():
        from .settings import SETTINGS

        asv_paired.setup(SETTINGS)
