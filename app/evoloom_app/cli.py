"""The `evoloom` command. Heavy imports wait until a command needs them."""

import argparse
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import evoloom
from evoloom import InputError, catalog
from evoloom.core.catalog import TOPICS

if TYPE_CHECKING:
    from evoloom import Model
    from evoloom.core.progress import Progress


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        options = _parser(words).parse_args(_join_negative_values(words))
        options.command(options)
        sys.stdout.flush()
    except InputError as error:
        print(f"evoloom: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _join_negative_values(words: list[str]) -> list[str]:
    """argparse would take -1e-3 or -1:1 for an option."""
    joined: list[str] = []
    for word in words:
        negative = word[:1] == "-" and word[1:2] in tuple("0123456789.")
        joined.append(f"{joined.pop()}={word}" if negative and joined else word)
    return joined


def _parser(words: list[str]) -> _Parser:
    parser = _Parser(prog="evoloom", description=evoloom.__doc__.split("\n")[0])
    parser.add_argument("--version", action="version", version=evoloom.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: Any, under: Any = commands) -> Any:
        added = under.add_parser(name, help=function.__doc__, description=function.__doc__)
        added.set_defaults(command=function)
        return added

    command("list", _list).add_argument("--json", action="store_true", help="print JSON")

    run = command("run", _run)
    run.add_argument("--json", action="store_true", help="print one JSON object")
    run.add_argument("--out", type=Path, metavar="DIR", help="save the JSON, tables and trees")
    _add_model_options(run, words[1:] if words[:1] == ["run"] else [])

    serve = command("serve", _serve)
    serve.add_argument("--port", type=int, default=5006)
    serve.add_argument("--no-browser", action="store_true", help="do not open a browser")
    serve.add_argument("--address", default="127.0.0.1", help="default: this computer only")
    serve.add_argument("--processes", type=int, default=1, help="more than 1 needs Linux or macOS")
    serve.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="a name by which visitors reach the server; repeat for several",
    )
    serve.add_argument("--prefix", default="", help="serve below this path, such as /evoloom")
    login = serve.add_argument_group("login", "Panel's own; each also reads PANEL_<NAME>.")
    login.add_argument("--basic-auth", metavar="PASSWORD|FILE", help="or a JSON file of users")
    for name in ("provider", "key", "secret", "redirect-uri", "encryption-key"):
        login.add_argument(f"--oauth-{name}")
    login.add_argument("--oauth-extra-params", metavar="JSON")
    login.add_argument("--cookie-secret", help="keeps logins valid over a restart")

    data = commands.add_parser("data", help="List or download the published data sets.")
    data.set_defaults(command=_list_data)
    actions = data.add_subparsers(metavar="ACTION")
    command("list", _list_data, actions)
    command("fetch", _fetch, actions).add_argument("names", nargs="*", help="default: all")
    return parser


def _add_model_options(parser: _Parser, words: list[str]) -> None:
    parser.add_argument("model", metavar="MODEL", help="with --help after it: its parameters")
    name = next((word for word in words if word in catalog), None)
    if name is None:
        if words and not words[0].startswith("-"):
            catalog.entry(words[0])
        return
    from evoloom.core import fields

    model = catalog[name]
    group = parser.add_argument_group(f"parameters of {name}", catalog.entry(name).question)
    group.add_argument(
        "--preset",
        choices=list(model.presets),
        metavar="NAME",
        help="; ".join(model.presets).replace("%", "%%"),
    )
    for parameter, field in model.fields().items():
        flags = list(dict.fromkeys([f"--{parameter.replace('_', '-')}", f"--{parameter}"]))
        about = field.label + (f" ({field.unit})" if field.unit else "") + f". {field.doc}"
        if isinstance(field, fields.ChoiceField):
            about += f" One of: {', '.join(map(str, field.options))}."
        about += f" Default: {field.format(field.default)[:60] or 'none'}."
        how: dict[str, Any] = {"dest": f"set:{parameter}", "default": argparse.SUPPRESS}
        if isinstance(field, fields.SwitchField):
            group.add_argument(
                f"--no-{flags[0][2:]}",
                action="store_const",
                const="false",
                help=argparse.SUPPRESS,
                **how,
            )
            how |= {"nargs": "?", "const": "true"}
        elif isinstance(field, fields.DataField) and field.many:
            how |= {"nargs": "+", "action": "extend"}
        group.add_argument(*flags, metavar="VALUE", help=about.replace("%", "%%"), **how)


def _given(options: argparse.Namespace) -> dict[str, Any]:
    return {name[4:]: text for name, text in vars(options).items() if name.startswith("set:")}


def _model(options: argparse.Namespace, texts: dict[str, Any]) -> "Model":
    model = catalog[options.model]
    values = {name: model.field(name).parse(text) for name, text in texts.items()}
    return model(**{**model.presets.get(options.preset, {}), **values})


@contextmanager
def _progress_bar() -> Iterator["Progress"]:
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, delay=1, leave=False, disable=None, bar_format=layout) as bar:

        def report(fraction: float, message: str = "", partial: Any = None) -> None:
            bar.desc = message
            bar.update(min(fraction, 1.0) - bar.n)

        yield report


def _list(options: argparse.Namespace) -> None:
    """List the models."""
    entries = catalog.entries.values()
    if options.json:
        keys = ("name", "topic", "title", "question")
        print(json.dumps([{key: getattr(e, key) for key in keys} for e in entries], indent=2))
        return
    for topic in dict.fromkeys(entry.topic for entry in entries):
        print(TOPICS[topic])
        print("".join(f"  {e.name:<23}{e.question}\n" for e in entries if e.topic == topic))


def _run(options: argparse.Namespace) -> None:
    """Run one model and print its summary."""
    from evoloom.io.writers import json_text, write_result
    from evoloom_app.workbench.readout import key_number

    model = _model(options, _given(options))
    with _progress_bar() as progress:
        result = model.run(progress)
    if options.out:
        write_result(type(model), result, options.out)
    if options.json:
        print(json_text(type(model), result), end="")
        return
    numbers = [key_number(name, detail) for name, detail in result.details.items()]
    width = max((len(number["label"]) for number in numbers), default=0)
    for number in numbers:
        print("{label:<{0}}  {value} {unit}  {aside}".format(width, **number).rstrip())
    for name, tree in result.trees.items():
        if name == "estimate" and tree.n_tips <= 100:
            print(tree.newick(digits=6))
    for note in result.notes:
        print(f"Note: {note}")


def _serve(options: argparse.Namespace) -> None:
    """Start the dashboard."""
    from evoloom_app.site.server import serve

    login = {
        name: value or os.environ.get(f"PANEL_{name.upper()}")
        for name, value in vars(options).items()
        if name.startswith(("basic_", "oauth_", "cookie_"))
    }
    serve(
        options.port,
        options.address,
        options.processes,
        options.allow_origin,
        options.prefix,
        not options.no_browser,
        **{name: value for name, value in login.items() if value},
    )


def _list_data(options: argparse.Namespace) -> None:
    """List the published data sets, with their credit and licence."""
    from evoloom.io.published import find, register

    for name, data in register().items():
        print(f"{name}: {data.title} ({'here' if find(name) else 'not downloaded'})")
        print(f"    {data.credit}; {data.licence}")


def _fetch(options: argparse.Namespace) -> None:
    """Download published data sets once, for use without a network."""
    from evoloom.io.published import fetch, register

    if unknown := set(options.names) - set(register()):
        raise InputError(f"There is no data set {min(unknown)!r}. See `evoloom data list`.")
    for name in options.names or register():
        print(f"{name}: {fetch(name)}")
