"""The parts that trackers are composed from. None of them asks which device it is on."""
