"""Which run counts, of all those that a candidate has on one day."""

from regua.store.selection import Selection


def current_results(results: Selection) -> Selection:
    """Of each suite, day, split and candidate, the finished run that began last.

    A run on a version that the user named is never current: only `history` shows it.
    """
    newest = {
        (file.suite, file.keys["day"], file.keys["split"], file.keys["candidate"]): file.path
        for file in sorted(results.files, key=lambda file: file.keys["run_id"])
        if not file.keys["off_schedule"]
    }
    current = set(newest.values())
    return results.where(lambda file: file.path in current)
