"""What rbt-to-pprof does with labels that are missing or too long."""

import re

import consumers
import harness
import traces
from traces import text


class PprofLabels(traces.TestCase):
    def warning(self, data, keys):
        return self.succeed([harness.tool("rbt-to-pprof"), f"--keep-labels={keys}"], data).stderr.decode()

    def test_a_key_that_no_sample_has_is_named_with_those_that_there_are(self):
        data = text("a", pid=5) + text("b", uri="/x")
        self.assertEqual(self.warning(data, "url,pid,route"), "rbt-to-pprof: --keep-labels: no sample has "
                         "'url', 'route'; the samples' keys are 'pid', 'uri'; "
                         "php-stackwalk records the request with -r, and pids with -d p\n")
        self.assertIn("the samples have no labels", self.warning(text("a"), "uri"))
        many = text("a", **{f"k{n}": 1 for n in range(30)})
        self.assertIn("'k19' and more", self.warning(many, "uri"))
        for trace, keys in ((data, "uri,pid,"), (data, ""), (many, "k29"), ("", "uri")):
            self.assertEqual(self.warning(trace, keys), "")

    def test_a_long_value_is_cut_between_characters(self):
        data = text("a", uri="/caf\u00e9s") + text("function_name", uri="/cafe")
        raw = consumers.pprof(self.file("t.pb.gz", self.output_of("rbt-to-pprof", data, "--label-bytes=5")), "-raw")
        self.assertEqual(re.findall(r"uri:\[(.*)\]", raw), ["/caf", "/cafe"])
        self.assertIn("function_name", raw)
