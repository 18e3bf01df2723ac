"""Read the manual's pages, and select their examples by content."""

import re
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


class Page:
    def __init__(self, filename):
        self.text = (DOCS_DIRECTORY / filename).read_text(encoding="utf-8")
        self.examples = re.findall(r"^```(\w*)\n(.*?)^```", self.text, re.S | re.M)
        self._selected = set()

    def get_examples(self, language):
        matches = [code for example_language, code in self.examples if example_language == language]
        assert matches, f"no {language} example"
        return matches

    def get_example(self, substring):
        """Return the only code block that contains `substring`."""
        matches = [code for _, code in self.examples if substring in code]
        assert len(matches) == 1, f"expected one example containing {substring!r}; found {len(matches)}"
        self._selected.update(matches)
        return matches[0]

    def get_unselected_examples(self):
        return [code for _, code in self.examples if code not in self._selected]
