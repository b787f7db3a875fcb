"""One report object, and the forms that it is drawn in."""
