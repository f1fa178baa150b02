"""Importing the libraries that take seconds."""

import gc
import sys
from importlib import import_module
from typing import Any


def import_large(name: str) -> Any:
    """Keeps the garbage collector off its objects, now and at exit: they last as we do."""
    if name in sys.modules:
        return import_module(name)
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        if was_collecting:
            gc.enable()
