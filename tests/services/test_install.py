import json
import os
import subprocess
import sys

import pytest

from tests.support.needs import REPOSITORY, program

pytestmark = pytest.mark.service


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_and_run_work_outside_the_checkout(tmp_path, source):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    uv, package = os.environ.get("UV") or program("uv"), f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--quiet", "--out-dir", "dist", REPOSITORY)
        [package] = tmp_path.glob("dist/*.whl")
    run(uv, "venv", "--quiet", "--python", sys.executable, "env")
    run(uv, "pip", "install", "--quiet", "--python", "env", package)
    regua = tmp_path / "env" / "bin" / "regua"
    run(regua, "init")
    results = json.loads(run(regua, "run", "--json"))["results"]
    assert len({result["pass_rate"] for result in results}) == 3
    installed = {path.name for path in tmp_path.glob("env/lib/*/site-packages/*")}
    assert not installed & {"assets", "pipelines", "datasets", "tests"}
