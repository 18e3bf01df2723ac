"""The registry of published methods, filled from the ``cervirisk.methods`` entry-point group.

Importing this module requires the papers extra.

Examples
--------
>>> all(name == paper.name for name, paper in PAPERS.items())
True
"""

from importlib.metadata import entry_points
from typing import Any

PAPERS: dict[str, Any] = {
    paper.name: paper
    for entry_point in entry_points(group="cervirisk.methods")
    for paper in entry_point.load().load_papers()
}
"""Each paper by name. `PAPERS[name].method(variant, **settings)` returns a method for `study`."""
