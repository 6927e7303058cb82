"""Makes the generated parts of the docs: `python -m tests.docs findings`, `picture` or `top`."""

import io
import re
import sys
import time

from tests.lab.api import ROOT, Lab
from tests.lab.terminal import at_terminal
from tests.system.steps import STEPPING, pair_up, typed_in
from wslddp.explain.signatures import SIGNATURES
from wslddp.findings import CATALOGUE, logs

_INTRODUCTION = """# Findings

Every finding has a stable code. Words in capitals stand for the values that wslddp fills in. The severity given here is
the usual one: a fault that would stop only c10d rendezvous is a warning.

This page is generated from `wslddp/findings/`.
"""
_SVG = """<svg xmlns="http://www.w3.org/2000/svg" xml:space="preserve" viewBox="0 0 {width} {height}">
<style>
.{unique_id}-matrix {{ font-family: monospace; font-size: {char_height}px; white-space: pre; }}
.{unique_id}-title {{ font: bold 18px sans-serif; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})"><g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""
# For the entries whose whole text is filled in: what stands there, with an example.
_EXAMPLES = {
    "bad-usage": "Says what is wrong with the command line, as in: port 80 is out of range; use 1024 to 65535.",
    "mode-unavailable": "Depends on the reason. Where Windows has no mirrored mode, use `--mode nat`.",
    "port-conflict": "Depends on the port. Free it, or choose another with `--port` or `--range`.",
    "program-missing": "Install the package that the message names, as in `sudo apt-get install nftables`.",
    "side-effect": "Tells of something else that a change affects, such as the ports that other distros then use.",
}


def _plain(template, code=""):
    if re.fullmatch(r"\{\w+\}", template):
        return _EXAMPLES[code]
    text = re.sub(r" \{port\}`", "`", template) if "`wslddp" in template else template
    return (
        re.sub(r"\{(\w+)\}", lambda match: match[1].upper(), text)
        .replace("{{", "{")
        .replace("}}", "}")
        .replace("C:\\", "C:\\\\")
    )


def _shown_by(code):
    """For a finding that has no words but the log message's."""
    return next(_plain(each.says) for each in SIGNATURES if code in str(each.causes).split())


def findings_page():
    lines = [_INTRODUCTION]
    for code in sorted(CATALOGUE | logs.KINDS):
        lines.append(f"## {code}\n")
        if kind := CATALOGUE.get(code):
            lines.append(f"{kind.severity.capitalize()}: {_plain(kind.summary, code)}\n")
            variants = kind.variants.values()
            lines += [f"If {each.when}: {_plain(each.summary)}\n" for each in variants if each.summary]
            remedies = [_plain(kind.remedy, code)] if kind.remedy else []
            remedies += [f"If {each.when}: {_plain(each.remedy)}" for each in variants if each.remedy]
            lines += ["".join(f"- {remedy}\n" for remedy in remedies)] if remedies else []
        if kind := logs.KINDS.get(code):
            summary = _plain(kind.summary.replace("{seen}", "").strip()) or _shown_by(code)
            lines.append(f"From `explain` ({kind.severity}): {summary}\n")
            lines += [f"- {_plain(kind.remedy)}\n"] if kind.remedy else []
            for variant in kind.variants.values():
                words = f"{variant.summary.replace('{seen}', '').strip()} {variant.remedy}".strip()
                lines.append(f"If {variant.when}: {_plain(words)}\n")
    return "\n".join(lines)


def _as_svg(command, shown):
    from rich.console import Console
    from rich.text import Text

    console = Console(record=True, width=80, file=io.StringIO())
    console.print(Text.from_ansi(f"$ wslddp {command}\n{shown.rstrip()}"))
    return console.export_svg(title="TOWER", code_format=_SVG, unique_id=command)


def picture():
    with Lab() as lab:
        lab.up(TOWER="win10", LINK="win11")
        lab.set_up(TOWER="--peer LINK", LINK="--peer TOWER")
        lab.start("LINK", "wslddp verify").wait_for("Waiting")
        status, shown = at_terminal(lab, "TOWER", "wslddp verify")
    assert status == 0, shown
    return _as_svg("verify", shown)


def top():
    """A job on three PCs, of which one is slow and one has been paused."""
    with Lab() as lab:
        lab.up(TOWER="linux", LINK="linux", BOX="linux")
        for name in ("LINK", "BOX"):
            pair_up(lab, "TOWER", name)
        lab.sh("TOWER", f"mkdir ~/ft; cp {STEPPING} ~/ft/train.py")
        run = "wslddp run --sync --share out --detach --env SLOW_PC=LINK"
        typed_in(lab, "TOWER", "~/ft", f"{run} --min-pcs 2 train.py --every 100 --width 500")
        time.sleep(55)
        lab.ok("BOX", "wslddp serve --pause 3h")
        time.sleep(65)
        return _as_svg("top", lab.ok("TOWER", "wslddp top").stdout)


if __name__ == "__main__":
    makers = {"findings": ("findings.md", findings_page), "picture": ("verify.svg", picture), "top": ("top.svg", top)}
    for name, make in [makers[word] for word in sys.argv[1:] or makers]:
        (ROOT / "docs" / name).write_text(make())
