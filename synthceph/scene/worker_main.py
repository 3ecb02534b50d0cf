"""The worker process. It reads job folders from its standard input, and leaves as soon as that closes.

Usage: worker_main.py SCRATCH_FOLDER PRIVATE_PACKAGES_FOLDER
"""

import contextlib
import json
import os
import queue
import shutil
import sys
import threading
from pathlib import Path


def main() -> None:
    scratch = Path(sys.argv[1])
    sys.path[:1] = [sys.argv[2], str(Path(__file__).parents[2])]
    from synthceph.folders import UNFINISHED

    # On Windows, loading a library hangs while a thread waits on descriptor 0, so the thread gets another.
    requests = os.fdopen(os.dup(0), encoding="ascii")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    jobs: queue.SimpleQueue[Path] = queue.SimpleQueue()

    def listen() -> None:
        for line in requests:
            jobs.put(scratch / line.strip())
        for folder in (scratch, *UNFINISHED):
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        import torch  # noqa: F401
    except Exception as error:
        sys.exit(f"PyTorch is installed, but does not load. Install it again. ({error})")
    while True:
        _run(jobs.get())


def _run(folder: Path) -> None:
    from synthceph.errors import explained
    from synthceph.scene import tasks
    from synthceph.scene.exchange import receive, send

    with (folder / "progress").open("w", encoding="ascii", buffering=1) as log:
        try:
            name, arguments = receive(folder / "request.json", as_images=True)
            answer = {"value": getattr(tasks, name)(lambda *report: print(json.dumps(report), file=log), **arguments)}
        except Exception as error:
            answer = {"error": explained(error)}
    try:
        send(answer, folder / "answer.json")
    except OSError as error:
        with contextlib.suppress(OSError):  # A full disk may have room for the message once the arrays are gone.
            for file in folder.glob("*.raw"):
                file.unlink()
        send({"error": explained(error)}, folder / "answer.json")


if __name__ == "__main__":
    main()
