"""Times Ingot beside its peers. Run `scripts/bench --help`."""

import os
import sys

# The peers would otherwise report their use to their makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
