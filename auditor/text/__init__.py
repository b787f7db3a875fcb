"""Model output prepared for people to read: steps, control characters, maths and wrapping."""
