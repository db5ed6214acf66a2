"""Merge edits into the dict of a stack file."""

DROP = object()
"""A value that deletes its key."""


def merge_edits(base, edits, drop=DROP):
    result = dict(base)
    for key, value in edits.items():
        if value is drop:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merge_edits(base[key] if isinstance(base.get(key), dict) else {}, value, drop)
        else:
            result[key] = value
    return result
