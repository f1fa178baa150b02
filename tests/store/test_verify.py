import random
import shutil

import pytest

from regua.common.errors import ReguaError
from regua.store.folder import Folder
from regua.store.store import Store
from regua.store.tables.datasets import LABELS
from regua.store.tables.runs import SCORES
from regua.store.verify import verify
from tests.review.steps import built_once
from tests.support.lab import numbered


def scored(lab):
    lab.configure(numbered(4)).record(app="yyny")
    return lab


copy = built_once(scored)
pytestmark = pytest.mark.usefixtures("copy")


def test_a_sound_store_passes_and_a_killed_writers_file_is_no_damage(lab):
    assert "Nothing is damaged" in lab.regua("verify").text
    (lab.warehouse / "tables/scores/demo/half.parquet").write_bytes(b"PAR1")
    found = lab.regua("verify", "--json").json
    assert (found["damaged"], found["leftovers"]) == ([], ["tables/scores/demo/half.parquet"])


def test_any_flipped_bit_cut_or_loss_is_named_and_nothing_else_is(lab):
    root, rng = lab.warehouse, random.Random(1)
    live = [root / path for table in lab.store._log.live.values() for path in table]
    records = sorted(root.glob("log/*.json"))
    for path in live + records[:-1]:
        whole = path.read_bytes()
        at = rng.randrange(20, len(whole))
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for content in (flipped, whole[:at], b"[]", None):
            path.unlink()
            if content:
                path.write_bytes(content)
            assert [root / damage.path for damage in verify(Folder(root)).damaged] == [path]
        path.write_bytes(whole)
    assert verify(Folder(root)).damaged == []


def test_the_command_says_what_a_damaged_file_held(lab):
    [file] = lab.store.select(SCORES).files
    (lab.warehouse / file.path).unlink()
    shown = lab.regua("verify", expect=1).text
    assert f"{file.path} is missing" in shown
    assert f"{file.keys['dataset_version']} · app" in shown


def test_a_record_whose_keys_changed_is_refused_by_every_reader(lab):
    path = next(p for p in (lab.warehouse / "log").iterdir() if '"app"' in p.read_text())
    path.write_text(path.read_text().replace('"app"', '"apq"'))
    with pytest.raises(ReguaError, match=f"{path.name} is damaged"):
        Store(lab.warehouse)


def test_files_that_may_not_be_read_are_not_called_sound(lab, monkeypatch):
    open_ = Folder.open

    def kept_out(folder, path):
        if path.startswith("heldout/"):
            raise PermissionError
        return open_(folder, path)

    monkeypatch.setattr(Folder, "open", kept_out)
    shown = lab.regua("verify", expect=3).text
    assert "You may not read" in shown
    assert "Nothing is damaged" not in shown


def test_a_folder_with_no_store_is_not_called_sound(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("REGUA_STORE", str(tmp_path / "mistyped"))
    assert "There is no store" in lab.regua("verify", expect=2).text


def test_a_store_that_lost_its_whole_log_is_damaged(lab):
    shutil.rmtree(lab.warehouse / "log")
    assert "log/ is missing" in lab.regua("verify", expect=1).text


def test_a_first_commit_that_was_killed_is_no_damage(tmp_path):
    with Store(tmp_path).transaction() as transaction:
        [file] = transaction.write(LABELS, "s", []).files
        found = verify(Folder(tmp_path))
    assert (found.damaged, found.leftovers) == ([], [file.path])
