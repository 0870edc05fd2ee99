"""The algorithm of BoxTracker. ``engine.py`` lists what happens in a frame."""
