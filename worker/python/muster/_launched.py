"""What each rank of `launch` runs. It catches nothing, so a verdict sees only the function."""

from __future__ import annotations

import importlib
import multiprocessing.spawn
import os
import pickle
import sys
from pathlib import Path


def main(folder: Path) -> None:
    sys.path[:], script, pickler = pickle.loads((folder / "surroundings").read_bytes())
    if script:
        os.environ["MUSTER_IMPORTS_MAIN"] = "1"
        multiprocessing.spawn.import_main_path(script)
        del os.environ["MUSTER_IMPORTS_MAIN"]
    result_file = folder / f"result-{os.environ['RANK']}"
    result_file.unlink(missing_ok=True)  # An earlier attempt's
    function, args, kwargs = pickle.loads((folder / "call").read_bytes())
    result = function(*args, **kwargs)
    result_file.write_bytes(importlib.import_module(pickler).dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv.pop()))
