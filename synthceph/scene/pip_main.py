"""Runs pip with these arguments, and stops it when the standard input closes."""

import subprocess
import sys
import threading

if __name__ == "__main__":
    pip = subprocess.Popen([sys.executable, "-m", "pip", *sys.argv[1:]], stdin=subprocess.DEVNULL)

    def stop_on_request() -> None:
        sys.stdin.buffer.raw.read()  # type: ignore[union-attr]
        pip.kill()

    threading.Thread(target=stop_on_request, daemon=True).start()
    sys.exit(pip.wait())
