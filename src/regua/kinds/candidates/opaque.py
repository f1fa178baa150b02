"""Candidates that declare a version, since their settings do not show what they do."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from regua.calls.base import Answer, RefusedError, Send
from regua.common import secrets
from regua.common.errors import InputError
from regua.common.isolation.files import file_digest
from regua.common.isolation.imports import local_files
from regua.common.settings import Text, at_key, folder_of
from regua.common.usercode import entries_of
from regua.files.text import read_text
from regua.kinds.candidates.base import LiveCandidate
from regua.kinds.candidates.description import Description, file_hashes, name_in

_FILES_A_LOOK = 50
_PROMPT_SUFFIXES = {".txt", ".md", ".j2", ".jinja", ".jinja2", ".prompt"}
_MOST_PROMPT_BYTES = 1 << 16


class OpaqueCandidate(LiveCandidate):
    """A function or a URL, whose `version` says when it has changed."""

    version: list[Text] | Text | None = None
    """Says when the system has changed: text such as `${GIT_SHA}`, or files, folders and globs to
    hash. Text that names an existing path is hashed too. Without a version, every run asks again
    and no gate passes."""
    _folder: Path = PrivateAttr(Path())
    _entries: set[Path] = PrivateAttr(set())

    @property
    def is_versioned(self) -> bool:
        return bool(self.version)

    @property
    def has_listed_files(self) -> bool:
        return bool(self._listed())

    def resolved_version(self) -> Any:
        """Its text; or the hashes of its files, and of the local code that those can run."""
        if not (listed := self._listed()):
            return secrets.expand(self.version) if isinstance(self.version, str) else []
        hashes = [[file_digest(file) for file in files] for files in listed]
        named = {file.resolve() for files in listed for file in files}
        reached = [file_digest(file) for file in self.code_files() if file not in named]
        return [*hashes, {"imports": reached}] if reached else hashes

    def code_files(self) -> list[Path]:
        """The local Python that it can run."""
        found: dict[Path, None] = {}
        for files in self._listed():
            if code := [file for file in files if file.suffix == ".py"]:
                # Its imports may start at the folder that holds it, or at its package's parent.
                tops = [Path(os.path.commonpath([file.resolve().parent for file in code]))]
                while (tops[-1] / "__init__.py").is_file():
                    tops.append(tops[-1].parent)
                for top in dict.fromkeys([tops[0], tops[-1]]):
                    found |= dict.fromkeys(local_files(code, top, self._entries)[0])
        return list(found)

    def files(self) -> list[Path]:
        """Those that its fingerprint depends on."""
        return [*(file for files in self._listed() for file in files), *self.code_files()]

    def _described(self, kind: str, settings: dict[str, Any]) -> Description:
        if self.version and not self._listed():
            settings["version"] = secrets.expand_names(str(self.version))
        if files := file_hashes(self._folder, self.files()):
            settings["files"] = files
        prompts = self._prompts()
        texts = [f"{name}:\n{text}" if len(prompts) > 1 else text for name, text in prompts.items()]
        return Description(kind, None, "\n".join(texts) or None, settings)

    def _prompts(self) -> dict[str, str]:
        """The text files that its version names one by one. A folder may hold anything."""
        prompts = {}
        named = [self.version] if isinstance(self.version, str) else self.version or []
        for file in (file for files in self._listed() for file in files):
            if (
                _may_be_a_prompt(file)
                and any(file == self._folder / name for name in named)
                and not (secrets.is_secret(file.stem) or file.stem.startswith("requirements"))
                and file.stat().st_size <= _MOST_PROMPT_BYTES
            ):
                with suppress(InputError):  # It is not text.
                    text = secrets.masked_text(read_text(file))
                    prompts[name_in(self._folder, file)] = text.removesuffix("\n")
        return prompts

    def watching(self, send: Send, *, is_code_loaded: bool = False) -> Send:
        """Stops at an answer given after one of its files was edited: it is another version's."""
        listed = (file for files in self._listed() for file in files)
        files = [file for file in listed if not (is_code_loaded and file.suffix == ".py")]
        before, due = {file: (_stamp(file), file_digest(file)) for file in files}, 0.0

        async def send_unless_edited(request: Any) -> Answer:
            nonlocal due
            answer = await send(request)
            if (began := time.perf_counter()) >= due:
                for file, (stamp, content) in before.items():
                    if (now := _stamp(file)) != stamp and not (
                        now and file_digest(file) == content
                    ):
                        advice = f"{file.name} was edited during the run. Run again"
                        refusal = RefusedError(advice, advice)
                        refusal.may_be_billed, refusal.cost_usd = True, answer.cost_usd
                        raise refusal
                # With thousands of files, looking must not take longer than asking.
                due = began + (time.perf_counter() - began) * (len(files) // _FILES_A_LOOK)
            return answer

        return send_unless_edited if files else send

    def _listed(self) -> list[list[Path]]:
        """The files of each path or glob. Text that names files can only mean those files."""
        if not isinstance(self.version, str):
            return [self._files(pattern) for pattern in self.version or []]
        try:
            return [files] if self.version and (files := self._files(self.version)) else []
        except (OSError, ValueError):  # It is too long for a path, or is no glob.
            return []

    def _files(self, pattern: str) -> list[Path]:
        path = self._folder / pattern
        if path.is_file():
            return [path]
        whole = str((path / "**/*" if path.is_dir() else path).relative_to(path.anchor))
        before, is_deep, after = whole.partition("**/")
        found = {path} if path.is_dir() else set(Path(path.anchor).glob(before))
        if is_deep:
            found = {file for top in found for one in _folders(top) for file in one.glob(after)}
        return sorted(file for file in found if file.is_file() and "__pycache__" not in file.parts)

    @model_validator(mode="after")
    def _has_its_files(self, info: ValidationInfo) -> Self:
        self._folder, self._entries = folder_of(info), entries_of(info)
        for pattern in self.version if isinstance(self.version, list) else []:
            if not self._files(pattern):
                raise at_key("version", f'no file matches "{pattern}" in {self._folder}')
        return self


def _folders(top: Path) -> Iterator[Path]:
    """It and every folder under it. Unlike a glob's **, this follows links, each once."""
    seen = set()
    for folder, inner, _ in os.walk(top, followlinks=True):
        if Path(folder).is_symlink():
            target = Path(folder).resolve()
            if target in seen or Path(folder).parent.resolve().is_relative_to(target):
                inner.clear()
                continue
            seen.add(target)
        inner.sort()
        yield Path(folder)


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        return (status := file.stat()).st_mtime_ns, status.st_size
    except FileNotFoundError:
        return None


def _may_be_a_prompt(file: Path) -> bool:
    """Other YAML and JSON is as likely to hold settings or data."""
    is_named = "prompt" in f"{file.parent.name}/{file.stem}".lower()
    suffix = file.suffix.lower()
    return suffix in _PROMPT_SUFFIXES or (
        is_named and suffix in (".yaml", ".yml", ".json", ".toml")
    )
