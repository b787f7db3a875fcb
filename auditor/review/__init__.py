"""People's reading: handing out cases, recording labels, packs, and the screens' session."""
