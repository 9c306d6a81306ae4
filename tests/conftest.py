import os
import subprocess
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime is an oracle here, and must not report its use.

ROOT = Path(__file__).parent.parent


@pytest.fixture
def cli(tmp_path):
    """Runs the built `ingot` command in the test's folder, and checks its exit status."""

    def run(*arguments, status=0, env=None, **options):
        result = subprocess.run(
            [ROOT / "build/bin/ingot", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            errors="replace",
            **options,
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def public_models():
    if "INGOT_TEST_MODELS" not in os.environ:
        pytest.skip("INGOT_TEST_MODELS is not set")
    return Path(os.environ["INGOT_TEST_MODELS"])
