"""What `s3geom check` forecasts for a recipe, beside what a run then takes (on Linux).

python benchmarks/forecast.py RECIPE [options of s3geom run]
"""

import resource
import subprocess
import sys
import time
from tempfile import TemporaryDirectory


def main() -> None:
    with TemporaryDirectory() as scratch:
        options = [*sys.argv[1:], "--cache", f"{scratch}/cache", "--out", f"{scratch}/out"]
        subprocess.run([sys.executable, "-m", "s3geom", "check", *options], check=True)
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "s3geom", "run", *options], check=True)
        minutes = (time.perf_counter() - started) / 60
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(f"The run took {peak / 1e9:.2f} GB and {minutes:.1f} minutes.")


if __name__ == "__main__":
    main()
