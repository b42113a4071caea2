"""The `asv-paired` command, for what asv has no place for."""

import argparse
import os
import sys
from collections.abc import Sequence

from . import config, plugin
from .exit_codes import BROKEN


def main(arguments: Sequence[str] | None = None) -> int:
    if not plugin.take_over():
        return BROKEN
    from . import asv_compat
    from .commands import calibrate, check, export, history, init, profile, summary
    from .project import Project

    parser = argparse.ArgumentParser("asv-paired", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="command")
    commands.add_parser("init", help=init.__doc__, description=init.__doc__).set_defaults(run=None)
    for module in (check, summary, history, export, profile, calibrate):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.add_argument("--config", help="as asv's; asv.conf.json by default")
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    args = parser.parse_args(arguments)

    def run() -> int | None:
        asv_compat.start_log()
        if not args.run:  # Only `init` needs no configuration.
            return init.run()
        args.config = args.config and os.path.abspath(args.config)
        given = config.read(args.config)
        conf = asv_compat.load_configuration(args.config)
        config.require_plugin(given, plugin.is_listed)
        status: int | None = args.run(Project(conf, plugin.settings), args)
        return status

    try:
        return plugin.guarded(run)
    finally:
        asv_compat.flush()


if __name__ == "__main__":
    sys.exit(main())
