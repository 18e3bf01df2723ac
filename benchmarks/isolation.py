"""Run a benchmark's function in a separate process, to measure its peak memory in isolation."""

import inspect
import json
import runpy
import sys
import tempfile
from pathlib import Path

from measure import measure_command


def run_in_subprocess(function, *arguments, timeout=None):
    """Return the result of `function`, or None on timeout, and the `ProcessCost`. Values pass as JSON."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        result_path = Path(temporary_directory, "result.json")
        call_arguments = [inspect.getfile(function), function.__name__, json.dumps(arguments), result_path]
        cost = measure_command([sys.executable, __file__, *call_arguments], timeout=timeout)
        result = None if cost.timed_out else json.loads(result_path.read_text())
    return result, cost


def main():
    script_path, function_name, arguments_json, result_path = sys.argv[1:]
    function = runpy.run_path(script_path)[function_name]
    Path(result_path).write_text(json.dumps(function(*json.loads(arguments_json))))


if __name__ == "__main__":
    main()
