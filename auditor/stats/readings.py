"""What several people's labels on one rollout come to."""

UNREAD = -1


def consensus(sound: int, flawed: int) -> int:
    """1 for sound, 0 for flawed, or UNREAD where nobody decided or the labels tie."""
    return UNREAD if sound == flawed else int(sound > flawed)
