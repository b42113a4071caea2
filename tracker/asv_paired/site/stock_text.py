"""Makes asv's own pages show names as text. As HTML, `vector<int>` would read `vector`."""

from pathlib import Path

from .. import asv_compat

# Defined in asv.js, which loads first. It is safe between tags and within double quotes.
ESCAPE = """
function as_text(value) {
    return $('<span/>').text(value).html().replace(/"/g, '&quot;');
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


def escape_names(html: Path) -> None:
    with (html / "asv.js").open("a", encoding="utf-8") as script:
        script.write(ESCAPE)
    for name, places in PLACES.items():
        text = (html / name).read_text("utf-8")
        for before, value, after in (place.split("`") for place in places):
            if before + value + after not in text:
                asv_compat.warn(f"asv's {name} has changed, and may show `{value}` as HTML.")
            text = text.replace(before + value + after, f"{before}as_text({value}){after}")
        (html / name).write_text(text, "utf-8")
