"""Where --exact puts its breakpoints. One inside an instruction would kill PHP, so objdump checks them all."""

import platform
import re

import harness


class FunctionEdges(harness.TestCase):
    def edges(self, path):
        """{start: (entry, exits)}, and objdump's {address: mnemonic}."""
        if platform.machine() != "x86_64":
            self.skipTest("only x86-64 code is decoded")
        rows = [[int(word, 16) for word in line.split()]
                for line in self.succeed([harness.helper("function-edges"), path]).stdout.splitlines()]
        listing = self.succeed([harness.need("objdump"), "-d", "--no-show-raw-insn", path]).stdout
        code = {int(address, 16): name.decode() for address, name in re.findall(rb"(?m)^ *(\w+):\t(\S+)", listing)}
        return {row[0]: (row[1], row[2:]) for row in rows}, code

    def test_every_edge_is_the_start_of_an_instruction(self):
        for version, name in (("7.4", "mysqli"), ("8.2", "pgsql"), ("8.4", "curl"), ("8.4", "pdo")):
            edges, code = self.edges(harness.php_file(version, f"ext/{name}.so"))
            addresses = [address for entry, exits in edges.values() for address in (entry, *exits)]
            self.assertGreater(len(addresses), 1.5 * len(edges))
            self.assertEqual([hex(address) for address in addresses if address not in code], [])

    def test_an_exported_function_has_edges_that_the_kernel_need_not_step_over(self):
        path = harness.php_file("8.4", "ext/pdo.so")
        edges, code = self.edges(path)
        symbols = self.succeed([harness.need("nm"), "-D", path]).stdout
        entry, exits = edges[int(re.search(rb"(\w+) T php_pdo_internal_construct_driver", symbols)[1], 16)]
        self.assertEqual(code[entry], "push")
        self.assertEqual({code[address] for address in exits} - {"je"}, {"jne"})
