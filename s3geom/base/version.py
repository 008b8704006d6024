"""Which s3geom this is, and since when it has been running."""

import time

VERSION = "0.2.0"
IMPORTED_AT = time.time()
"""When s3geom was imported. No plugin's running code is older than this."""
