"""Locates the shipped manifests, in an installed wheel or in a clone."""

from pathlib import Path

_SOURCE_ROOT = Path(__file__).resolve().parents[2]
_IN_A_WHEEL = _SOURCE_ROOT / "evalkeeper_data"

MANIFESTS = (_IN_A_WHEEL if _IN_A_WHEEL.is_dir() else _SOURCE_ROOT.parent) / "manifests"
FAQ_EXAMPLE = MANIFESTS / "examples" / "faq"
GATE_EXAMPLE = MANIFESTS / "examples" / "gate"
