import pytest

from tests.soak.site import Site


def pytest_addoption(parser):
    parser.addoption("--short", action="store_true", help="few crashes and 20,000 calls")
    parser.addoption("--seed", type=int, default=1, help="decides the moments of the crashes and the mix of the load")


def pytest_collection_modifyitems(items):
    """The longest test cannot be split, so it starts first."""
    items.sort(key=lambda item: item.path.name != "test_endurance.py")


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("measured")
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    for report in sorted(reports, key=lambda report: report.nodeid):
        terminalreporter.line(f"{report.head_line}: {report.outcome} in {report.duration:.0f} s")
        for _, line in report.user_properties:
            terminalreporter.line(f"    {line}")


@pytest.fixture
def short(request):
    return request.config.getoption("--short")


@pytest.fixture
def seed(request):
    return request.config.getoption("--seed")


@pytest.fixture
def measured(record_property):
    """Takes a line for the summary."""
    return lambda line: record_property("measured", line.strip())


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site
