"""``gputrack review``: a person's steps, the results that follow from them, and the page on which they are taken.

``history.py`` turns steps into results, for the page and for ``track --marks`` alike. ``desk.py`` takes the page's
actions, and ``server.py`` serves it.
"""
