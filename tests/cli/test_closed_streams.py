"""A daemon or a cron job may start us with a standard stream closed."""

import os

import harness
import rbt_format
import sampling

TEXT = "not a frame\n0 f /a.php:1\n\n"


def closing(*streams):
    return {"preexec_fn": lambda: [os.close(stream) for stream in streams]}


class ClosedStreams(sampling.TestCase):
    def test_a_commands_output_does_not_land_in_the_trace(self):
        for streams in ([2], [1, 2], [0, 1, 2]):
            result = self.stackwalk("-o", self.dir / "trace", "--", *harness.php(), "-r",
                                    "echo 'noise'; usleep(300000); exit(7);", **closing(*streams))
            self.assertEqual(result.returncode, 7)
            self.assertIn(["usleep", "<main>"],
                          [sampling.names(s) for s in sampling.parse((self.dir / "trace").read_bytes())])

    def test_a_message_does_not_land_in_the_output(self):
        self.succeed([harness.tool("rbt-encode"), "-o", self.dir / "t.rbt"], TEXT, **closing(2))
        self.assertEqual(len(rbt_format.samples((self.dir / "t.rbt").read_bytes())), 1)
        self.assertNotIn(b"skipped", (self.dir / "t.rbt").read_bytes())
        self.succeed([harness.tool("rbt-analyze"), "-o", self.dir / "report"], TEXT, **closing(2))
        self.assertTrue((self.dir / "report").read_text().startswith("# self-time top"))

    def test_a_closed_input_or_output_is_an_error(self):
        for program in ("rbt-encode", "rbt-decode", "rbt-analyze"):
            self.assert_refused(harness.run([harness.tool(program)], **closing(0)), 1, "standard input: cannot")
        php = self.start_asleep()
        for program in ("php-stackwalk", "php-eg-addr"):
            self.assert_refused(harness.run([harness.tool(program), "-p", php.pid], **closing(1)), 1,
                                "standard output: cannot write")
