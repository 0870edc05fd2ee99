"""CrowdTracker's algorithm. ``engine.py`` lists its steps."""
