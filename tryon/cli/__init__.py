"""The `tryon` command. Each subcommand imports torch only once its arguments have been checked."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import NoReturn

from tryon.cli import bench, data, evaluate, train, use
from tryon.errors import TryOnError


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="tryon", description="Mask-free virtual try-on. With no command, it serves the app.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in (use, data, train, evaluate, bench):
        module.add_commands(commands)
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "serve")
    args = parser.parse_args(words)
    try:
        return args.command(args) or 0
    except (TryOnError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
