"""Checks every stored file against its checksum."""

from regua.common.errors import InputError
from regua.store.store import open_storage
from regua.store.verify import Verified, verify
from regua.suite.project import ProjectFolder


def verify_store(project: ProjectFolder) -> Verified:
    storage = open_storage(project.store_location)
    found = verify(storage)
    if not (found.n_records or found.leftovers):
        raise InputError(f"There is no store in {storage.location}.")
    return found
