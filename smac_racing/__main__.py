"""`python -m smac_racing` is the `smac-racing` command."""

import sys

from smac_racing.cli.main import main

sys.exit(main())
