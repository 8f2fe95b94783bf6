import gc


def pytest_collection_finish():
    """The libraries and the tests live to the end. Each full collection would spend half a second
    on them, and the tests of memory make hundreds."""
    gc.collect()
    gc.freeze()
