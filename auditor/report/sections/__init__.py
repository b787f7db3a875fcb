"""The parts of the report. Each file defines one `SECTION`, and is named after its key."""
