"""The default DGACM. ``engine.py`` lists what happens in a frame."""
