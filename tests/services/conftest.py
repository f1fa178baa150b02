import os
import subprocess

import pytest

from tests.support.needs import REPOSITORY, free_port, is_listening, lacking, program, wait_until


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    """The block of suite.yaml for SmolLM2, served by a real Ollama."""
    binary, port, home = program("ollama"), free_port(), tmp_path_factory.mktemp("ollama")
    if not (weights := REPOSITORY / ".tools" / "smollm2").is_dir():
        lacking("SmolLM2 in .tools/smollm2, where .ci/run puts it")
    (home / "Modelfile").write_text(f"FROM {weights}\n")
    settings = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "HOME": str(home)}
    options = {"env": os.environ | settings, "cwd": home, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([binary, "serve"], stdout=subprocess.DEVNULL, **options) as server:
        try:
            wait_until(lambda: is_listening(port))
            subprocess.run([binary, "create", "smol"], check=True, **options)
            yield {"model": "ollama_chat/smol", "api_base": f"http://127.0.0.1:{port}"}
        finally:
            server.terminate()
