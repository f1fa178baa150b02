"""What git knows of a project: its commit, and how it is on another branch."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from regua.common.errors import InputError
from regua.common.isolation.imports import checkouts
from regua.suite.project import ProjectFolder


def head_commit(folder: Path) -> str | None:
    """None outside a repository, before its first commit, or where there is no git."""
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    except OSError:
        return None
    return ended.stdout.strip() or None


@contextmanager
def project_at(project: ProjectFolder, ref: str) -> Iterator[ProjectFolder]:
    """The whole repository is written out, since a suite may name files anywhere in it."""

    def git(*arguments: str, folder: Path = project.root, **variables: str) -> str:
        command, environment = ["git", *arguments], os.environ | variables
        ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if ended.returncode:
            raise InputError(
                f'git cannot read "{ref}" in {project.root}: {ended.stderr.strip()}. '
                "In CI, fetch the base branch first."
            )
        return ended.stdout.rstrip("\n")

    top, within = Path(git("rev-parse", "--show-toplevel")), git("rev-parse", "--show-prefix")
    tree = git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}")
    with TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git("read-tree", tree, folder=top, **index)
        git("checkout-index", "--all", f"--prefix={scratch}/tree/", folder=top, **index)
        copy = Path(scratch, "tree").resolve()
        checkouts[copy] = top.resolve()
        try:
            yield ProjectFolder(copy / within)
        finally:
            del checkouts[copy]
