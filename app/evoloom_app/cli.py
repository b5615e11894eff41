"""The `evoloom` command. Heavy imports wait until a command needs them."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import evoloom
from evoloom import InputError, catalog
from evoloom.core.catalog import TOPICS

if TYPE_CHECKING:
    from evoloom import Model
    from evoloom.core.progress import Progress

SWEEP_OPTIONS = ("replicates", "points", "plot", "jobs", "scheduler", "within")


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

    sweep = command("sweep", _sweep)
    sweep.epilog = "Sweep a parameter with LOW:HIGH, LOW:HIGH:STEP or A,B,C in place of its value."
    sweep.add_argument("--replicates", type=int, default=1, dest="runs_per_point", metavar="N")
    sweep.add_argument(
        "--points", type=int, metavar="N", help="in LOW:HIGH; default: 11, or every integer"
    )
    sweep.add_argument(
        "--out", type=Path, metavar="CSV", help="with this, an interrupted sweep resumes"
    )
    sweep.add_argument(
        "--plot", metavar="NUMBER", help="draw this summary value, as HTML beside the CSV"
    )
    sweep.add_argument(
        "--jobs", type=int, metavar="N", help="processes; default: all cores if it pays"
    )
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    sweep.add_argument(
        "--within",
        type=float,
        default=float("inf"),
        metavar="SECONDS",
        help="leave out costlier stages",
    )
    _add_model_options(sweep, words[1:] if words[:1] == ["sweep"] else [])

    lessons = commands.add_parser("lessons", help="List lessons, print their answers, or mark.")
    actions = lessons.add_subparsers(required=True, metavar="ACTION")
    key = command("key", _print_key, actions)
    key.add_argument("names", nargs="*", metavar="LESSON", help="default: all")
    key.add_argument("--student", metavar="TOKEN", help="for the mysteries of one hand-in")
    command("mark", _mark, actions).add_argument("files", nargs="+", type=Path, metavar="HAND-IN")

    serve = command("serve", _serve)
    for reader in serve, key, command("list", _list_lessons, actions):
        reader.add_argument(
            "--lessons", type=Path, metavar="DIR", help="a folder of your own lessons"
        )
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
        # A parameter that shares its name with an option of the command is reached as --model-NAME.
        if parameter in SWEEP_OPTIONS and parser.prog.endswith("sweep"):
            flags = [f"--model-{parameter}"]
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
    _warn_of_unused(model, _given(options))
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


def _warn_of_unused(model: "Model", given: Iterable[str]) -> None:
    for name in set(given) - set(model.applicable(model.values())):
        print(f"evoloom: {name} has no effect with these settings.", file=sys.stderr)


def _sweep(options: argparse.Namespace) -> None:
    """Run a model over a grid of one or two parameters, and write a CSV row for each run."""
    from evoloom.core.sweeps import parse_values
    from evoloom.io.writers import check_not_input, csv_text

    given, out = _given(options), options.out
    ranges = {
        n: parse_values(catalog[options.model].field(n), t, options.points)
        for n, t in given.items()
    }
    grid = {name: values for name, values in ranges.items() if values is not None}
    if not grid and options.runs_per_point == 1:
        raise InputError("Give one or two parameters a range, as in --regions 2:10.")
    if options.plot and not out:
        raise InputError("--plot needs --out, beside which the picture is saved.")
    model = _model(options, {name: text for name, text in given.items() if name not in grid})
    if len(grid) == 1:
        _warn_of_unused(model, grid)
    check_not_input(type(model), model.values(), [out] if out else [])
    journal = out and out.with_name(out.name + ".unfinished")
    with _progress_bar() as progress:
        how = {name: getattr(options, name) for name in ("jobs", "scheduler", "within")}
        table = evoloom.sweep(
            model, grid, options.runs_per_point, journal=journal, progress=progress, **how
        )
    text = csv_text({name: column.to_numpy() for name, column in table.items()})
    if failed := (table["error"] != "").sum():
        print(f"evoloom: {failed} of {len(table)} runs failed; see `error`.", file=sys.stderr)
    if not out:
        return print(text, end="")
    try:
        out.write_text(text, "utf-8", newline="")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. The runs are kept.") from error
    journal.unlink()
    if options.plot:
        import holoviews as hv

        from evoloom_app.charts.sweep import plot_sweep

        hv.save(
            plot_sweep(table, options.plot),
            out.with_suffix(".html"),
            backend="bokeh",
            resources="inline",
        )


def _list_lessons(options: argparse.Namespace) -> None:
    """List the lessons."""
    from evoloom_app.lessons.reading import library

    for name, lesson in library(options.lessons).items():
        print(f"{name:<28}{lesson.title}")


def _print_key(options: argparse.Namespace) -> None:
    """Compute and print the answers. This also finds any mistake in a lesson."""
    from evoloom_app.lessons.commands import chosen, print_key

    print_key(chosen(options.names, options.lessons), options.student)


def _mark(options: argparse.Namespace) -> None:
    """Print a line of CSV for each hand-in, and whether this server signed it."""
    from evoloom_app.lessons.commands import print_marks

    print_marks(options.files)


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
        options.lessons,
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
