"""Installs each peer in an environment of its own, under .tools/peers."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
# The bare loops get the very releases that Regua runs on, so that only Regua differs.
_AIOHTTP = f"aiohttp=={version('aiohttp')}"
_NEEDS = {
    "bare_aiohttp": [_AIOHTTP],
    "bare_litellm": [f"litellm=={version('litellm')}", f"openai=={version('openai')}", _AIOHTTP],
    "with_inspect": ["inspect-ai>=0.3.298,<0.4", "openai>=3,<4"],
    "with_pydantic_evals": ["pydantic-evals>=2.82,<3", _AIOHTTP],
}


def peer_command(name: str) -> list[Path]:
    folder = _ROOT / ".tools" / "peers" / name
    python = folder / "bin" / "python"
    uv = os.environ.get("UV") or shutil.which("uv") or _ROOT / ".tools" / "uv" / "bin" / "uv"
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
    subprocess.run([*install, *_NEEDS[name]], check=True, cwd=_ROOT)
    return [python, _ROOT / "benchmarks" / "peers" / f"{name}.py"]
