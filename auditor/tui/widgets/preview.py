"""A reader for a text that changes with every move in a list."""

from auditor.tui.reader.widget import Reader


class Preview(Reader):
    """Its scrollbar stays, with no thumb where the text fits.

    Each time that a scrollbar comes or goes, Textual lays the whole screen out again.
    """

    DEFAULT_CSS = "Preview { scrollbar-background: $background; }"

    def validate_show_vertical_scrollbar(self, is_needed: bool) -> bool:
        return True
