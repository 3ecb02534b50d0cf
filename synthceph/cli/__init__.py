"""The `synthceph` command."""

import io
import sys
from collections.abc import Sequence

from synthceph.cli.arguments import parser
from synthceph.errors import SynthCephError


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack the letters of a case's name.
    from synthceph.cli import commands  # Late, so that help and usage errors are instant.

    try:
        return int(getattr(commands, options.command)(options) or 0)
    except (SynthCephError, OSError, MemoryError) as error:
        commands.complain(error)
        return 1
    except KeyboardInterrupt:
        print("synthceph: stopped. Run the same command to go on.", file=sys.stderr)
        return 130
