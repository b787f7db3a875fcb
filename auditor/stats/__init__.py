"""The statistics: arrays go in, and arrays or figures come out. Nothing here does I/O.

`population` is an audit as arrays. Two models fill in what is not known of it: `soundness` says
which CoTs are sound, and `votes` says what a judge's missing votes would have been. Both give
draws from a posterior, which the other modules turn into curves, rates and their intervals.

Shapes are written as "groups x draws". Draws are on the last axis unless a docstring says
otherwise. "The paper" is arXiv 2506.14245.
"""
