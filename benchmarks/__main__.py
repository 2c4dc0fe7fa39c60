"""Every benchmark, each in a process of its own: python -m benchmarks DATA."""

import subprocess
import sys

NAMES = (
    "engine",
    "networks",
    "papers",
    "hough",
    "default",
    "robustness",
    "crowding",
    "locating",
    "teaching",
    "library",
    "searching",
    "discovering",
    "serving",
    "soak",
    "page",
    "large",
    "scaling",
    "approximate",
    "cluster",
)

failed = 0
for name in NAMES:
    print(f"\n## {name}\n", flush=True)
    failed += subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]]).returncode != 0
sys.exit(bool(failed))
