import gzip
import json
import zipfile

import pytest

from regua.common.errors import InputError
from tests.support.lab import numbered
from tests.support.server import Reply


def test_a_url_gives_the_local_files_version_and_is_not_fetched_while_unchanged(lab, server):
    local = lab.configure(numbered(3)).build().version
    data = gzip.compress((lab.folder / "rows.jsonl").read_bytes())
    server.reply = lambda _: Reply(data, headers={"ETag": '"v1"'})
    lab.configure(sources=[{"file": f"{server.url}/rows.jsonl.gz?token=0123456789abcdef"}])
    assert lab.build().version == local
    assert "0123456789abcdef" not in lab.stored_text()
    server.reply = lambda _: Reply(b"it would be damaged", headers={"ETag": '"v1"'})
    assert lab.build().version == local

    server.reply = lambda _: Reply(status=503)
    with pytest.raises(InputError, match=r"rows\.jsonl\.gz"):
        lab.pull()


def test_a_glob_works_in_any_fsspec_store(lab):
    with zipfile.ZipFile(path := lab.write("logs.zip", b""), "w") as archive:
        for number, row in enumerate(numbered(3)):
            archive.writestr(f"{number}/part.jsonl", json.dumps(row))
    assert len(lab.configure(sources=[{"file": f"zip://*/*.jsonl::{path}"}]).cases()) == 3
