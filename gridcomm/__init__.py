"""Fast multi-agent environments that tell you whether your agents really communicate."""

import importlib
import importlib.metadata
from typing import TYPE_CHECKING, Any

from gridcomm.channel import Channel
from gridcomm.engine import make_batch

if TYPE_CHECKING:
    from gridcomm.evaluation import evaluate

__version__ = importlib.metadata.version("gridcomm")

__all__ = ["Channel", "evaluate", "make_batch"]

# Imported on first use: they load scipy, torch or an extra, and stepping needs none of those.
_LAZY = {
    "evaluate": "gridcomm.evaluation",
    "with_channel": "gridcomm.adapters.channel_wrapper",
    "Recording": "gridcomm.analysis",
    "explain": "gridcomm.analysis",
    "record": "gridcomm.analysis",
    "train": "gridcomm.baselines",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'gridcomm' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
