"""The public trackers, and a package for each algorithm. None of them asks which device it is on."""
