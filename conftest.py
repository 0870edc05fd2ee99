pytest_plugins = ["bench.race"]


def pytest_addoption(parser):
    parser.addoption("--benchmark", action="store_true", help="run the benchmarks in bench/ instead of the tests")
    parser.addoption("--rounds", type=int, default=5, help="timed rounds of each benchmark and each peer; default: 5")
    parser.addoption("--default-threads", action="store_true", help="let every library use its own number of threads")
    parser.addoption("--table", metavar="FILE", help="also write the benchmarks' table to this Markdown file")
    parser.addoption(
        "--clips", metavar="DIR", help="real footage for the benchmarks: DIR/masks, DIR/boxes and DIR/crowds"
    )
    parser.addoption(
        "--contrib-python",
        metavar="PYTHON",
        default=".venv-contrib/bin/python",
        help="an interpreter with opencv-contrib-python-headless, for the CSRT and KCF peers",
    )


def pytest_ignore_collect(collection_path, config):
    unwanted = config.rootpath / ("tests" if config.getoption("--benchmark") else "bench")
    return True if collection_path.is_relative_to(unwanted) and collection_path.name.startswith("test_") else None
