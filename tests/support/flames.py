"""Reads a flame graph with Python's own XML parser."""

from dataclasses import dataclass
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


@dataclass
class Box:
    path: tuple  # the names from below the root down to its own
    figures: str
    left: float  # in percent, as drawn
    width: float
    weight: int
    colour: bytes


def boxes(document):
    """The boxes by path. The root's is ()."""
    found, names, tops = {}, [], []
    for element in ElementTree.fromstring(document).find(f"{SVG}svg").findall(f"{SVG}svg"):
        name, figures = element.find(f"{SVG}title").text.split("\n")
        top = int(element.get("y"))
        while tops and tops[-1] >= top:
            tops.pop()
            names.pop()
        tops.append(top)
        names.append(name)
        path = tuple(names[1:])
        assert path not in found, path
        found[path] = Box(path, figures, float(element.get("x")[:-1]), float(element.get("width")[:-1]),
                          int(element.get("data-weight")), bytes.fromhex(element.find(f"{SVG}rect").get("fill")[1:]))
    return found


def weights(document):
    return {";".join(path): box.weight for path, box in boxes(document).items()}
