"""The data that overcooked-ai ships (MIT; Carroll et al. 2019): layouts, sprites and human games.

The package itself is never imported: that prints notices, and its layout loader calls `eval`.
"""

from importlib.util import find_spec
from pathlib import Path

from harness.common.errors import HarnessError


def data_folder(name: str) -> Path:
    package = find_spec("overcooked_ai_py")
    if package is None or package.origin is None:
        raise HarnessError("overcooked-ai is not installed. Run: uv pip install --no-deps overcooked-ai==1.1.0")
    return Path(package.origin).parent / "data" / name
