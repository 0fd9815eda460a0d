"""For tests that run on some of the PHP builds."""


def on_versions(*versions):
    """As harness.for_each_php, for those builds."""
    def mark(test):
        test.versions = versions
        return test
    return mark
