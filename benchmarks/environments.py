"""Installs each peer in an environment of its own, under .tools/peers."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_UV = os.environ.get("UV") or shutil.which("uv") or _ROOT / ".tools" / "uv" / "bin" / "uv"
FIRST_RELEASE = "d4d27c1"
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
    if not python.exists():
        subprocess.run([_UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    install = [_UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
    subprocess.run([*install, *_NEEDS[name]], check=True, cwd=_ROOT)
    return [python, _ROOT / "benchmarks" / "peers" / f"{name}.py"]


def first_release() -> list[object]:
    """The `regua` command of that commit. It runs on the libraries that are installed here."""
    folder = _ROOT / ".tools" / "peers" / FIRST_RELEASE
    if not folder.exists():
        with tempfile.TemporaryDirectory() as source:
            archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=_ROOT)
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            install = [_UV, "pip", "install", "--quiet", "--compile-bytecode", "--no-deps"]
            target = ["--python", sys.executable, "--target", folder]
            subprocess.run([*install, *target, source], check=True)
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-m", "regua"]
