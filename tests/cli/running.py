import csv

import pytest

from gputrack.cli import main


def run(*arguments):
    """The command's exit status."""
    with pytest.raises(SystemExit) as exit_:
        main([str(argument) for argument in arguments])
    return exit_.value.code


def read_table(folder):
    return list(csv.DictReader((folder / "track.csv").read_text().splitlines()))
