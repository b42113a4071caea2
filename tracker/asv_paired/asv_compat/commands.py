"""asv's commands, their arguments and its configuration."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

from asv import commands, config, util
from asv.plugin_manager import plugin_manager

from ..errors import UserError


def wrap_commands(wrappers: Mapping[str, Callable[..., Any]]) -> None:
    """Replace each command by wrapper(stock, conf, args); stock(conf, args) is the original.

    The keys of `wrappers` are the names of the commands' classes.
    """
    classes = {x.__name__: x for x in util.iter_subclasses(commands.Command)}
    for name, wrapper in wrappers.items():
        stock = classes[name].run_from_conf_args
        classes[name].run_from_conf_args = functools.partial(wrapper, stock)


def load_configuration(path: str | None) -> Any:
    """Change to the configuration's folder, and load it and its plugins, as asv does."""
    if path:
        os.chdir(os.path.dirname(path))
    conf = config.Config.load(path)
    for name in conf.plugins:
        try:
            plugin_manager.import_plugin(name)
        except ImportError as error:
            raise UserError(f'The plugin "{name}" cannot be imported: {error}.') from None
    return conf


def default_configuration() -> dict[str, Any]:
    return dict(vars(config.Config()))


def given_options(*names: str) -> set[str]:
    """Which of these options the user typed. asv fills in defaults before a plugin loads."""
    parser, subparsers = commands.make_argparser()
    for subparser in subparsers.choices.values():
        subparser.set_defaults(**dict.fromkeys(names))
    parsed = parser.parse_known_args()[0]
    return {name for name in names if getattr(parsed, name, None) is not None}
