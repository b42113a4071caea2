"""Edits the scripts of asv's own pages.

Names stay text, a gain is not drawn as a loss, and a tile without a line says what it lacks.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from .. import asv_compat
from ..settings import Settings

# Defined in asv.js, which loads first. As HTML, `vector<int>` would read `vector`. `as_text` is
# safe between tags and within double quotes.
HELPERS = """
function as_text(value) {
    return $('<span/>').text(value).html().replace(/"/g, '&quot;');
}
function worsening(ratio) {
    return ratio > 0 ? Math.max(ratio, 1 / ratio) : ratio;
}
function sign_of(name) {
    var benchmark = $.asv.main_json.benchmarks[name];
    return benchmark && benchmark.higher_is_better === true ? -1 : 1;
}
function explain_tile(plot, points) {
    var count = points.filter(function(point) { return point[1] !== null; }).length;
    if (count < 2) {
        var style = {'white-space': 'normal', 'padding': '1em', 'color': '#555'};
        plot.append($('<div class="missing"/>').css(style).text(TILE_SENTENCES[count]));
    }
    if (count === 0) {
        plot.parent().removeAttr('href').css('cursor', 'default');
    }
    return count < 2;
}
"""
# By script: each place where a name meets markup. The name stands between the two ` signs.
PLACES = {
    "asv_ui.js": ["' + `heading` + '"],
    "graphdisplay.js": [
        "' + `parts[j]` +",
        "#' + `bm_name` + '",
        "' + `name` + '</li>",
        "title: `bm.code`,",
        "details.push(`key + ': ' + val`)",
        '" + `tag` + "</div>',
        '`$.asv.pretty_unit(y, unit)` + " @ "',
    ],
    "summarygrid.js": [
        "#' + `bm.name` +",
        "summarygrid-' + `bm.name` +",
        "' + `display_name` + '",
        "title: `bm.name`,",
        "title: `bm.code`,",
        "' + `group` + '",
    ],
    "summarylist.js": ["details.push(`key + ': ' + val`)"],
}
# By script: asv's text, and ours in its place.
CORRECTIONS = {
    "summarygrid.js": {
        "callback_in_view(plot_div, function() {": "if (WITHOUT_GRAPH.includes(bm.name))"
        " explain_tile(plot_div, []); else callback_in_view(plot_div, function() {",
        "var options = {": "if (explain_tile(plot_div, data)) return; var options = {",
    },
    "summarylist.js": {
        "if (change > 5)": "if (sign_of(row.name) * change > 5)",
        "if (change < -5)": "if (sign_of(row.name) * change < -5)",
    },
    "regressions.js": {
        "var factor = new_value / old_value;": "var factor = worsening(new_value / old_value);",
        "var factor = last_value / best_value;": "var factor = worsening(last_value / best_value);",
    },
    "graphdisplay.js": {
        # A bar is a value of an axis, and no commit.
        "if (previous_hash !== commit_hash)": "if (!x_coordinate_is_category &&"
        " previous_hash !== commit_hash)",
        # In any unit but seconds and bytes, the axis would start at the top of the lowest bar.
        "if (unit_list !== null) {": "if (x_coordinate_is_category && !zoom_y_axis) {"
        " options.yaxis.min = Math.min(min, 0); options.yaxis.max = Math.max(max, 0) * 1.1; }"
        " if (unit_list !== null) {",
    },
}


def edit_scripts(html: Path, benchmarks: Iterable[str], settings: Settings) -> None:
    graphs = {path.stem for path in html.glob("graphs/summary/*.json")}
    values = {
        "WITHOUT_GRAPH": [name for name in benchmarks if name not in graphs],
        # By the number of commits that have a value.
        "TILE_SENTENCES": [
            "No run has measured this benchmark. The overview says why.",
            f"Only one commit is measured. For a line, run: {settings.command('history')}",
        ],
    }
    with (html / "asv.js").open("a", encoding="utf-8") as script:
        script.writelines(f"\nvar {name} = {json.dumps(x)};" for name, x in values.items())
        script.write(HELPERS)
    for name in PLACES.keys() | CORRECTIONS.keys():
        parts = (place.split("`") for place in PLACES.get(name, ()))
        edits = {f"{x}{y}{z}": f"{x}as_text({y}){z}" for x, y, z in parts}
        text = (html / name).read_text("utf-8")
        for old, new in (edits | CORRECTIONS.get(name, {})).items():
            if old not in text:
                asv_compat.warn(f"asv's {name} has changed, and keeps a fault near `{old}`.")
            text = text.replace(old, new)
        (html / name).write_text(text, "utf-8")
