"""`python -m synthceph`, which `torchrun` needs."""

import sys

from synthceph.cli import main

sys.exit(main())
