import os
import shutil
import subprocess
import tempfile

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


@pytest.fixture(scope="session")
def postgres():
    """The URL of a real PostgreSQL, which refuses to run as root."""
    initdb, port = program("initdb"), free_port()
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, **user}
        subprocess.run(
            [initdb, "-U", "shop", "-A", "trust", "-E", "UTF8", "data"], check=True, **options
        )
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen(command, **options) as server:
            try:
                ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
                wait_until(lambda: subprocess.run(ready).returncode == 0)
                yield f"postgresql://shop:hunter2-hunter2@127.0.0.1:{port}/postgres"
            finally:
                server.terminate()
