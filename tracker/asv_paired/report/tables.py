"""A comparison's JSON as text for the terminal, and as Markdown for a pull request."""

import html
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..cases import is_timeraw
from ..failures import NOT_BUILT
from ..programs import spelled
from ..project import WORKING_TREE
from ..stats.trials import SKIPPED
from ..stats.verdicts import NOT_SLOWER, SLOWER, UNCHANGED
from .outcome import REMOVED, WORST_FIRST
from .run_table import align
from .units import format_rate, format_value

Json: TypeAlias = dict[str, Any]

HEADER = ["verdict", "case", "ratio", "interval", "before", "after"]
RATES = ["rate before", "rate after"]
# Up to this many cases, the unchanged ones have their rows too.
FEW_CASES = 40


class Family(NamedTuple):
    name: str
    counts: str
    rows: list[list[str]]


def as_text(report: Json, profile: str, show_all: bool = False, by_name: bool = False) -> str:
    """`profile` is the command for a profile, with {base}, {head} and {pattern} in it."""
    parts, header = ["\n".join(_first_lines(report)), _legend(report)], _header(report)
    for family in _families(report, show_all, by_name):
        table = textwrap.indent(align([header, *family.rows], left=2), "  ")
        parts.append(f"{family.name}: {family.counts}" + f"\n{table}" * bool(family.rows))
    parts += _errors(report)
    if commands := _commands(report, profile):
        parts.append("To find the cause:\n" + textwrap.indent(commands, "  "))
    return "\n\n".join([*parts, *_accepted(report), report["conclusion"]])


def as_markdown(report: Json, profile: str) -> str:
    parts = [f"## {report['conclusion']}"]
    parts += map(_escape, [*_first_lines(report), _legend(report), *_accepted(report)])
    parts += map(_fenced, _errors(report))
    families = list(_families(report, show_all=False, by_name=False))
    if families:
        parts.append(_pipes(["family", "cases"], [[x.name, x.counts] for x in families]))
    for family in families:
        if family.rows:
            table, name = _pipes(_header(report), family.rows), html.escape(family.name)
            is_open = any(row[0] != UNCHANGED for row in family.rows)
            parts.append(
                f"<details{' open' * is_open}><summary>{name}</summary>\n\n{table}\n\n</details>"
            )
    if commands := _commands(report, profile):
        parts += ["To find the cause:", _fenced(commands)]
    return "\n\n".join(parts) + "\n"


def _first_lines(report: Json) -> list[str]:
    """What was compared, and what was not."""
    base, head = (
        f"{x['name']} ({x['commit'][:8] or '?'})" for x in (report["base"], report["head"])
    )
    if report["base"]["is_merge_base"]:
        base = f"its merge base with {base}"
    title = f"{head} against {base}{' on ' * bool(report['machine'])}{report['machine']}."
    differences = [x["sentence"] for x in report["differences"]]
    if len(set(differences)) > 1:
        differences = [f"In {x['environment']}: {x['sentence']}" for x in report["differences"]]
    return list(dict.fromkeys([title, *differences, *report["not_compared"], *report["warnings"]]))


def _legend(report: Json) -> str:
    has_gains = any(case["higher_is_better"] for case in report["cases"])
    return (
        f"A ratio is after / before, with its {report['confidence']:.0%} interval. A case is "
        f"slower above {report['factor']:g}, and a group above {report['group_factor']:g}."
        + "\nWhere higher is better, a ratio below 1 is slower."
        * has_gains
    )


def _accepted(report: Json) -> list[str]:
    return [
        f"Accepted up to {x['ratio']:.2f} times slower for {x['pattern']}: {x['reason']}"
        for x in report["accepted"]
    ]


def _header(report: Json) -> list[str]:
    return HEADER + RATES if any(x["throughput_unit"] for x in report["cases"]) else HEADER


def _families(report: Json, show_all: bool, by_name: bool) -> Iterator[Family]:
    """Yield each family's rows. By default, the family with the worst entry comes first."""

    def title(entry: Json) -> str:
        where = f" in {entry['environment']}" if len(report["environments"]) > 1 else ""
        return f"{entry['family']}{where}"

    every_case = report["cases"] + report["removed"]
    entries = sorted(report["groups"] + every_case, key=lambda x: WORST_FIRST.index(x["verdict"]))
    names = dict.fromkeys(title(x) for x in entries if "label" in x or x["verdict"] == SLOWER)
    hidden = () if show_all or len(report["cases"]) <= FEW_CASES else (UNCHANGED, SKIPPED)
    for name in sorted(names) if by_name else names:
        cases = [x for x in every_case if title(x) == name]
        counts = ", ".join(f"{n} {x}" for x, n in Counter(map(_word, cases)).items())
        groups = [x for x in report["groups"] if title(x) == name and x["ratio"]]
        rows = [
            [_word(x), f"{x['name']}, as a group of {x['cases']}", *_ratio(x)]
            for x in groups
            if x["name"] == x["family"] or x["verdict"] not in hidden
        ]
        cases = sorted(cases, key=lambda x: x["label"]) if by_name else cases
        rows += [_row(x) for x in cases if x["verdict"] not in hidden]
        yield Family(
            name, counts, rows if by_name else sorted(rows, key=lambda x: WORST_FIRST.index(x[0]))
        )


def _word(entry: Json) -> str:
    return NOT_SLOWER if entry.get("not_slower") else str(entry["verdict"])


def _ratio(entry: Json) -> list[str]:
    interval = "{:.2f} to {:.2f}".format(*entry["interval"]) if entry["interval"] else "-"
    return [f"{entry['ratio']:.2f}" if entry["ratio"] else "-", interval]


def _row(case: Json) -> list[str]:
    if case["verdict"] == REMOVED:
        return [REMOVED, case["label"]]
    sides, unit = (case["before"], case["after"]), case["throughput_unit"]
    values = [_value(side, case["unit"]) for side in sides]
    rates = [format_rate(x["throughput"], unit) if x["throughput"] else "-" for x in sides]
    label = case["label"] + (", in some calls" if case["in_some_calls"] else "")
    return [_word(case), label, *_ratio(case), *values, *(rates if unit else ())]


def _value(side: Json, unit: str) -> str:
    if side["error"]:
        return "failed"
    return "-" if side["value"] is None else format_value(side["value"], unit)


def _errors(report: Json) -> list[str]:
    """The error messages. Cases whose errors differ only in numbers share the first message."""
    kinds = defaultdict(list)
    for case in report["cases"]:
        for side, build in (("before", report["base"]), ("after", report["head"])):
            if (error := case[side]["error"]) and error != NOT_BUILT:
                kind = (build["name"], case["benchmark"], re.sub(r"\d[\d.e+-]*|nan|inf", "", error))
                kinds[kind].append((case["label"], error))
    return list(report["errors"]) + [
        f"On {name}, {x[0][0]}{f' and {len(x) - 1} more' * (len(x) > 1)}:\n  {x[0][1]}"
        for (name, *_), x in kinds.items()
    ]


def _commands(report: Json, profile: str) -> str:
    """Commands that investigate the worst slower case, or else a slower group's worst case."""
    families = {x["family"] for x in report["groups"] if x["verdict"] == SLOWER}
    slower = [x for x in report["cases"] if x["verdict"] == SLOWER]
    members = [x for x in report["cases"] if x["family"] in families and x["ratio"]]
    if not (slower or members):
        return ""
    case = max(slower or members, key=_least_worsening)
    base, head, pattern = report["base"]["commit"][:8], report["head"]["tip"][:8], case["pattern"]
    commands = []
    if report["head"]["name"] == WORKING_TREE:
        head = WORKING_TREE
    else:
        where = f" -E '{case['environment']}'" if len(report["environments"]) > 1 else ""
        commands.append(spelled(f"asv find {base}..{head} '{pattern}'{where}"))
    if case["unit"] == "seconds" and not is_timeraw(case["benchmark"]):
        commands.append(profile.format(base=base, head=head, pattern=pattern))
    return "\n".join(commands)


def _least_worsening(case: Json) -> float:
    if not case["interval"]:
        return 0
    low, high = case["interval"]
    return float(1 / high if case["higher_is_better"] else low)


def _pipes(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---", "---", *["--:"] * (len(header) - 2)]
    lines = [header, rule, *([*map(_escape, x), *[""] * (len(header) - len(x))] for x in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_|\[\]~@]", r"\\\g<0>", html.escape(text, quote=False))


def _fenced(text: str) -> str:
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{fence}\n{text}\n{fence}"
