"""Sizes past which a file is refused. Each is far above what real files need."""

MEGABYTE = 2**20
LARGEST_ROW = 128 * MEGABYTE
LARGEST_DOCUMENT = 1024 * MEGABYTE  # a JSON document or a workbook, which is read whole
DEEPEST_NESTING = 100
LARGEST_EXPANSION = 200

TOO_LARGE = f"is larger than {LARGEST_ROW // MEGABYTE} MB, the limit for one row"
TOO_DEEP = f"is nested more than {DEEPEST_NESTING} levels deep"


def most_unpacked(packed: int) -> int:
    return LARGEST_ROW + LARGEST_EXPANSION * packed
