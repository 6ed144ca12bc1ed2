"""Sizes past which input is refused. All lie far above real use."""

MAX_TEXT_CHARACTERS = 10_000_000
MAX_LINE_BYTES = 64 * 2**20  # after decompression
MAX_CLASSES = 10_000
