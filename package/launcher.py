#!/usr/bin/env python3
"""The `spikefit` command of the wheel. It becomes the real program, and imports no client on the way."""

import os
import signal
import sys

# Python ignores this signal, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
for folder in sys.path:
    program = os.path.join(folder, "spikefit", "bin", "spikefit")
    if os.access(program, os.X_OK):
        os.execv(program, [program, *sys.argv[1:]])
sys.exit(f"spikefit: {sys.executable} finds no spikefit/bin/spikefit that it may run. Install spikefit again.")
