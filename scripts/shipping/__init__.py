"""What scripts/build-executable and scripts/build-packages are made of."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))  # For the lab's cache, which no install brings.
