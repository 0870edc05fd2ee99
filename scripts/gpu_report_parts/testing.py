"""The project's tests and benchmarks, on a machine that may lack some of their packages."""

import re
from typing import Any

import pytest

_EXTRAS = "av|PIL|contourpy|imagecodecs|tifffile|scipy|skimage|sklearn|SimpleITK|typer|rich|motmetrics|pycocotools"
MISSING_EXTRA = re.compile(rf"No module named '({_EXTRAS})\b")


class SkipMissingExtras:
    """A pytest plugin: a test whose oracle or file format is not installed counts as skipped, by name."""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Any:
        return self._excuse((yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Any:
        return self._excuse((yield))

    @staticmethod
    def _excuse(report: Any) -> Any:
        if report.failed and (missing := MISSING_EXTRA.search(report.longreprtext)):
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"needs {missing[1]}")
        return report


def run_pytest(arguments: list[str]) -> bool:
    options = ["-q", "-rsfE", "--tb=short", "--continue-on-collection-errors", "-p", "no:cacheprovider"]
    return pytest.main([*options, *arguments], [SkipMissingExtras()]) == pytest.ExitCode.OK
