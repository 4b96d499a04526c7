"""python -m ppocr.training train|check-data|doctor ..."""

import sys

from . import cli, doctor

COMMANDS = {"train": cli.train, "check-data": cli.check_data, "doctor": doctor.main}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        print(
            f"usage: python -m ppocr.training {{{','.join(COMMANDS)}}} [-c CONFIG] [-o KEY=VALUE ...]", file=sys.stderr
        )
        sys.exit(2)
    COMMANDS[sys.argv.pop(1)]()
