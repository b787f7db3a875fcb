"""A browser's whole list, as a person sees it who scrolls to its end."""


def all_rows(listing):
    numbers = [number for page in listing.matches() for number in page]
    rows = listing.rows(numbers)
    return [rows[number] for number in numbers]
