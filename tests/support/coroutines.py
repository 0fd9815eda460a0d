"""PHP with tests/helpers/extension/coroutines.c, which stands in for Swoole."""

import harness

BASES = ["on_named_base", "on_nameless_base"]


def php(test, version="8.2"):
    """Compiles the extension into the test's folder, and returns the start of a command that loads it."""
    headers = harness.php_file(version, "include/php")
    library = test.dir / f"coroutines-{version}.so"
    test.succeed([harness.need("cc"), "-D_GNU_SOURCE", "-Wall", "-Werror", "-shared", "-fPIC", "-o", library,
                  *(f"-isystem{headers}/{folder}" for folder in ("", "main", "Zend", "TSRM")),
                  harness.TESTS / "helpers" / "extension" / "coroutines.c"])
    return harness.php(version) + [f"-dextension={library}"]
